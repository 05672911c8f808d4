"""Hand presets."""

from math import radians

from bpy.types import Object
from mathutils import Euler

from .poses import turn_to

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
CURLS = {
    "FLAT": (0, 0, 0, 0, 0),
    "RELAXED": (0.2, 0.15, 0.2, 0.25, 0.3),
    "GRIP": (0.5, 0.55, 0.6, 0.6, 0.6),
    "FIST": (1, 1, 1, 1, 1),
    "POINT": (1, 0, 1, 1, 1),
    "THUMBS_UP": (-0.7, 1, 1, 1, 1),
}
"""For each finger, from open at 0 to closed at 1."""
CLOSED_FINGER = ((80, 0, 0), (95, 0, 0), (60, 0, 0))
CLOSED_THUMB = ((12, 0, -5), (0, 0, -30), (0, 0, -50))
"""Degrees about each bone's own axes, on the left."""
CLOSED_HAND = 95
"""Degrees, for SMPL's one bone for all the fingers. These and the curls were set by eye."""


def _hand_pose(side: str, preset: str) -> dict[str, Euler]:
    """For every bone that a hand may have: SMPL's one for all the fingers, or SMPL-H's fifteen."""
    curls, sign = CURLS[preset], 1 if side == "left" else -1
    pose = {f"{side}_hand": Euler((radians(CLOSED_HAND * curls[2]), 0, 0))}
    for finger, curl in zip(FINGERS, curls, strict=True):
        for bone, (x, y, z) in enumerate(CLOSED_THUMB if finger == "thumb" else CLOSED_FINGER, 1):
            pose[f"{side}_{finger}{bone}"] = Euler(
                [radians(curl * angle) for angle in (x, sign * y, sign * z)]
            )
    return pose


def pose_hand(rig: Object, side: str, preset: str) -> list[str]:
    """Returns the bones that it posed."""
    pose = {name: turn for name, turn in _hand_pose(side, preset).items() if name in rig.pose.bones}
    for name, turn in pose.items():
        turn_to(rig.pose.bones[name], turn.to_matrix())
    return list(pose)
