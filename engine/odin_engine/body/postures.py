"""Named postures of the left leg, arm and hand. `on_both_sides` mirrors them."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import kind_of, mirrored, to_angles
from odin_engine.geometry.rotations import frame_from

Triple = tuple[float, float, float]
Posture = dict[str, Triple]
"""Angles by kind of joint, as in `LIMITS`."""


def leg(hip: Triple, knee: float, ankle: float = 0.0, toes: float = 0.0) -> Posture:
    return {"hip": hip, "knee": (knee, 0, 0), "ankle": (ankle, 0, 0), "foot": (toes, 0, 0)}


def arm(upper: Triple, forearm: Triple) -> Posture:
    """From the directions of the two bones: X is outward, Y up and Z forward."""
    upper_axis, forearm_axis = torch.tensor([upper, forearm], dtype=torch.float32)
    x, y, z = to_angles(frame_from(upper_axis, forearm_axis)[None], ("left_shoulder",))[0].tolist()
    bend = float(torch.cosine_similarity(upper_axis, forearm_axis, 0).acos())
    return {"collar": (0, 0, 0), "shoulder": (x, y, z), "elbow": (0, -bend, 0), "wrist": (0, 0, 0)}


def hand(curl: float) -> Posture:
    """From flat at 0 to a fist at 1."""
    fingers: Posture = {f"finger{bone}": (0, 0, -curl * most) for bone, most in enumerate((1.4, 1.7, 1.1), 1)}
    thumb: Posture = {f"thumb{bone}": (0.2 * curl, 0.6 * curl, -0.1 * curl) for bone in (1, 2, 3)}
    return fingers | thumb | {"hand": (0, 0, -1.7 * curl)}


LEGS = {
    "standing": leg((0, 0.05, 0.02), 0.05),
    "astride": leg((0, 0.15, 0.25), 0.05),
    "on a chair": leg((-1.45, 0.1, 0.15), 1.5),
    "kneeling": leg((-0.1, 0, 0.05), 1.65, 0.7),
    "on the heels": leg((-1.2, 0, 0.1), 2.65, 0.9),
    "squatting": leg((-2.0, 0.2, 0.35), 2.4, -0.5, -0.3),
    "cross-legged": leg((-1.3, 1.1, 0.75), 2.35, 0.4),
    "lotus": leg((-1.4, 1.45, 0.8), 2.45, 0.6),
    "knees wide": leg((-1.15, 1.3, 0.9), 2.55, 0.6),
    "legs out": leg((-1.45, 0.1, 0.15), 0.15, 0.3),
    "curled up": leg((-2.1, 0, 0.1), 2.1, 0.4),
    "on all fours": leg((-1.5, 0, 0.1), 1.7, 0.7),
    "trailing": leg((0.4, 0, 0.05), 1.2, 0.1, -0.6),
}
ARMS = {
    "T": arm((1, 0, 0), (1, 0, 0.05)),
    "A": arm((0.7, -0.7, 0), (0.68, -0.68, 0.25)),
    "at the sides": arm((0.17, -1, -0.05), (0.15, -1, 0.2)),
    "crossed": arm((0.1, -0.8, 0.6), (-0.95, 0.2, 0.2)),
    "on the hips": arm((0.7, -0.65, -0.3), (-0.45, -0.8, 0.35)),
    "on the waist": arm((0.6, -0.7, -0.35), (-0.5, -0.55, 0.65)),
    "carrying": arm((0.25, -0.95, -0.1), (-0.15, -0.1, 1)),
    "behind the head": arm((0.7, 0.65, 0.25), (-0.9, 0.25, -0.35)),
    "behind the back": arm((0.25, -0.8, -0.55), (-0.6, -0.75, -0.2)),
    "overhead": arm((0.35, 0.9, 0.2), (0.1, 1, 0)),
    "on guard": arm((0.2, -0.7, 0.65), (-0.3, 0.8, 0.5)),
    "in the lap": arm((0.2, -0.95, 0.25), (-0.25, -0.3, 0.9)),
    "hands together": arm((0.05, -0.55, 0.8), (-0.62, 0.25, 0.75)),
    "hugging": arm((-0.15, -0.7, 0.7), (-0.7, 0.7, -0.1)),
    "reaching": arm((0.1, 0, 1), (0, 0.25, 1)),
}
RELAXED_CURL = 0.2
"""Of a fist: a hand that hangs loose."""


def on_both_sides(posture: Posture, names: tuple[str, ...]) -> Float[Tensor, "joints 3"]:
    """Angles for a whole skeleton, zero where the posture says nothing."""
    rows = [posture.get(kind_of(name), (0, 0, 0)) if "left" in name else (0, 0, 0) for name in names]
    left = torch.tensor(rows, dtype=torch.float32, device="cpu")
    return left + mirrored(left, names)
