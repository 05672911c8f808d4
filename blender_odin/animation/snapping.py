"""Switching a limb between FK and IK without moving it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Array, Arrays
from ..errors import UserError
from ..rig.editing import need_bones, unevaluated
from ..rig.members import members
from ..rig.record import armature_of
from .bones import place, shown_pose
from .controls import POLE_DISTANCE
from .keys import auto_key, is_auto_keying, key_switch
from .limbs import Limb, limbs_in_ik, need_controls
from .turns import lengths, unit

CLEARLY_BENT = 0.04
"""How far the joint stands out, in lengths of the limb, before its direction is taken for the pole's."""


def switch(context: Context, rig: Object, limbs: list[Limb], to_ik: bool) -> None:
    need_controls(rig, limbs)
    need_pose_position(rig)
    before = [rig[limb.switch] for limb in limbs]
    with unevaluated(members(rig, "scan")):
        auto_key(context, rig, (_snap_to_ik if to_ik else _snap_to_fk)(context, rig, limbs))
    for limb, old in zip(limbs, before, strict=True):
        if is_auto_keying(context):
            rig[limb.switch] = old
            key_switch(context, rig, limb.switch, float(to_ik))


def need_pose_position(rig: Object) -> None:
    if armature_of(rig).pose_position == "REST":
        raise UserError(f'"{rig.name}" shows its Rest Position. Switch it to Pose Position first.')


@contextmanager
def in_fk(context: Context, rig: Object, changing: list[str]) -> Iterator[None]:
    """For a tool that poses these joints. Limbs in IK get their controls moved to the new pose."""
    need_pose_position(rig)
    limbs = limbs_in_ik(rig)
    need_bones(rig, changing)
    need_controls(rig, limbs)
    with unevaluated(members(rig, "scan")):
        _snap_to_fk(context, rig, limbs)
        try:
            yield
        finally:
            controls = _snap_to_ik(context, rig, limbs)
    auto_key(context, rig, changing + controls)


def _snap_to_fk(context: Context, rig: Object, limbs: list[Limb]) -> list[str]:
    """Returns the bones that it posed, as `snap_to_ik` does."""
    pose, joints = shown_pose(context, rig), [joint for limb in limbs for joint in limb.posed_joints(rig)]
    for joint in joints:
        place(rig.pose.bones[joint], pose[joint], pose)
    for limb in limbs:
        rig[limb.switch] = 0.0
    rig.update_tag()
    return joints


def _snap_to_ik(context: Context, rig: Object, limbs: list[Limb]) -> list[str]:
    wanted, bones, posed = shown_pose(context, rig), rig.pose.bones, []
    for limb in limbs:
        placed = {name: Matrix(each.tolist()) for name, each in control_matrices(limb, wanted).items()}
        if limb.rolls_in(rig):
            # The target and the toes take over what the roll gave.
            bones[limb.roll].matrix_basis = Matrix()
            placed[limb.toes] = wanted[limb.toes]
            posed.append(limb.roll)
        for name, matrix in placed.items():
            place(bones[name], matrix, wanted)
        posed += placed
        rig[limb.switch] = 1.0
    solved = shown_pose(context, rig)
    for limb in limbs:
        for guide, rows in guide_matrices(rig, limb, wanted).items():
            place(bones[guide], Matrix(rows.tolist()), solved)
            posed.append(guide)
    rig.update_tag()
    return posed


def control_matrices(limb: Limb, pose: Mapping[str, Any]) -> Arrays:
    """The target and the pole that hold the limb in this pose. Each bone is (4, 4) or (frames, 4, 4)."""
    upper, lower, end = (np.asarray(pose[name], np.float64) for name in limb.joints)
    pole = np.broadcast_to(np.eye(4), end.shape).copy()
    pole[..., :3, 3] = _pole_position(
        upper[..., :3, 3], lower[..., :3, 3], end[..., :3, 3], upper[..., :3, 2]
    )
    return {limb.target: end, limb.pole: pole}


def guide_matrices(rig: Object, limb: Limb, pose: Mapping[str, Any]) -> Arrays:
    upper, lower = (np.asarray(pose[joint], np.float64) for joint in limb.joints[:2])
    tail = lower @ np.array(Matrix.Translation((0, rig.pose.bones[limb.joints[1]].bone.length, 0)))
    return dict(zip(limb.guides, (upper, lower, tail), strict=True))


def _pole_position(start: Array, joint: Array, end: Array, upper_z: Array) -> Array:
    """In the limb's plane. A straight limb has none, so there it passes smoothly to the upper bone's own."""
    length, line = lengths(joint - start) + lengths(end - joint), unit(end - start)
    actual, natural = (
        each - line * (each * line).sum(-1, keepdims=True) for each in (joint - start, -upper_z)
    )
    share = ((actual * unit(natural)).sum(-1, keepdims=True) / (CLEARLY_BENT * length)).clip(0, 1)
    outward = unit((1 - share) * unit(natural) + share * unit(actual))
    return joint - actual + outward * (lengths(actual) + POLE_DISTANCE * length)
