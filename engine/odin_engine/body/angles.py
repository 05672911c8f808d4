"""Joint angles as an anatomist counts them: a swing of the bone, after a twist about it.

Axis-angle mixes the two, so that a twisted forearm seems to bend sideways. In these angles a hinge
is one number and a joint's limits are a box. The layout is axis-angle's: the component along the
bone (X for the arms, Y for the rest) is the twist, and the other two are the swing. Fingers fan out at
rest, so each one's angles count in a frame of its own, whose X is along it.
"""

from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.skeleton import FINGERS, opposites
from odin_engine.geometry.rotations import Turn, rotate, shortest_turn, to_matrix, to_rotvec

Angles = Float[Tensor, "*batch joints 3"]
Rotations = Float[Tensor, "*batch joints 3 3"]

ARM_JOINTS = ("collar", "shoulder", "elbow", "wrist", "hand", *FINGERS)
MIRROR = (1.0, -1.0, -1.0)
FINGER_HEADINGS_RAD = {"index": 0.12, "middle": -0.11, "ring": -0.28, "pinky": -0.42}
"""Forward from the arm's line, as the built-in body's fingers lie at rest."""

# Radians about X, Y and Z, for the left side.
LIMITS = {
    "pelvis": ((-9.0, 9.0), (-9.0, 9.0), (-9.0, 9.0)),
    "hip": ((-2.5, 0.7), (-1.0, 1.6), (-0.6, 1.5)),
    "knee": ((-0.15, 2.8), (-0.35, 0.35), (-0.12, 0.12)),
    "ankle": ((-0.8, 1.1), (-0.6, 0.6), (-0.45, 0.45)),
    "foot": ((-0.9, 0.4), (-0.05, 0.05), (-0.05, 0.05)),
    "spine1": ((-0.5, 0.9), (-0.45, 0.45), (-0.45, 0.45)),
    "spine2": ((-0.45, 0.55), (-0.4, 0.4), (-0.35, 0.35)),
    "spine3": ((-0.4, 0.45), (-0.4, 0.4), (-0.3, 0.3)),
    "neck": ((-0.7, 0.8), (-0.8, 0.8), (-0.45, 0.45)),
    "head": ((-0.75, 0.6), (-0.75, 0.75), (-0.45, 0.45)),
    "collar": ((-0.3, 0.3), (-0.7, 0.45), (-0.5, 0.75)),
    "shoulder": ((-2.0, 1.6), (-2.1, 1.1), (-1.7, 1.5)),
    "elbow": ((-1.0, 1.0), (-2.75, 0.15), (-0.15, 0.15)),
    "wrist": ((-1.1, 1.1), (-0.5, 0.7), (-1.2, 1.3)),
    "hand": ((-0.1, 0.1), (-0.15, 0.15), (-1.9, 0.3)),
    "finger1": ((-0.1, 0.1), (-0.35, 0.35), (-1.55, 0.35)),
    "finger2": ((-0.03, 0.03), (-0.03, 0.03), (-1.8, 0.05)),
    "finger3": ((-0.03, 0.03), (-0.03, 0.03), (-1.3, 0.1)),
    "thumb1": ((-0.3, 0.8), (-0.4, 0.6), (-0.5, 0.4)),
    "thumb2": ((-0.1, 0.3), (-0.3, 0.8), (-0.3, 0.15)),
    "thumb3": ((-0.1, 0.3), (-0.4, 1.1), (-0.3, 0.15)),
}


def kind_of(name: str) -> str:
    """A joint's key in LIMITS."""
    kind = name.removeprefix("left_").removeprefix("right_")
    return kind if kind in LIMITS else f"finger{kind[-1]}"


@cache
def limits(names: tuple[str, ...], device: torch.device) -> Float[Tensor, "2 joints 3"]:
    """The lowest and the highest angles that people reach."""
    table = torch.tensor([LIMITS[kind_of(name)] for name in names], device=device)
    signs = torch.tensor([MIRROR if "right" in name else (1.0, 1.0, 1.0) for name in names], device=device)
    return (table.permute(2, 0, 1) * signs).sort(0).values


@cache
def _bone_axes(names: tuple[str, ...], device: torch.device) -> Float[Tensor, "joints 3"]:
    in_arm = [any(joint in name for joint in ARM_JOINTS) for name in names]
    return torch.eye(3, device=device)[[0 if arm else 1 for arm in in_arm]]


@cache
def _swing_and_twist(names: tuple[str, ...], device: torch.device) -> Float[Tensor, "joints 2 3"]:
    """Which components are each."""
    return torch.stack([1 - _bone_axes(names, device), _bone_axes(names, device)], 1)


@cache
def _own_frames(names: tuple[str, ...], device: torch.device) -> Float[Tensor, "joints 3 3"] | None:
    """None for a skeleton with no fingers."""
    headings = [FINGER_HEADINGS_RAD.get(name.rpartition("_")[2][:-1], 0.0) for name in names]
    turns = [(0, turn if "right" in name else -turn, 0) for name, turn in zip(names, headings, strict=True)]
    return to_matrix(torch.tensor(turns, device=device)) if any(headings) else None


def _turns(angles: Angles, names: tuple[str, ...]) -> Turn:
    return Turn(angles[..., None, :] * _swing_and_twist(names, angles.device))


def to_rotations(angles: Angles, names: tuple[str, ...]) -> Rotations:
    rotations, frames = (
        torch.matmul(*_turns(angles, names).matrix().unbind(-3)),
        _own_frames(names, angles.device),
    )
    return rotations if frames is None else frames @ rotations @ frames.mT


def to_angles(rotations: Rotations, names: tuple[str, ...]) -> Angles:
    if (frames := _own_frames(names, rotations.device)) is not None:
        rotations = frames.mT @ rotations @ frames
    axes = _bone_axes(names, rotations.device)
    swing = shortest_turn(axes, rotate(rotations, axes))
    twist = (to_rotvec(to_matrix(-swing) @ rotations) * axes).sum(-1, keepdim=True)
    return swing + axes * ((twist + torch.pi) % (2 * torch.pi) - torch.pi)


def rotations_and_axes(angles: Angles, names: tuple[str, ...]) -> tuple[Rotations, Rotations]:
    """The axes are columns: each angle's angular velocity, in the frame of the joint's parent."""
    turns, frames = _turns(angles, names), _own_frames(names, angles.device)
    rotations = torch.matmul(*turns.matrix().unbind(-3))
    axes = turns.left_jacobian()[..., 0, :, :].lerp(rotations, _bone_axes(names, angles.device)[:, None])
    return (rotations, axes) if frames is None else (frames @ rotations @ frames.mT, frames @ axes)


def mirrored(angles: Angles, names: tuple[str, ...]) -> Angles:
    """The pose as a mirror shows it. It serves axis-angle poses too."""
    return angles[..., opposites(names), :] * angles.new_tensor(MIRROR)
