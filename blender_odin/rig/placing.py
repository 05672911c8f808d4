"""The place, pose and joints that the user has given a rig, which a new fit need not take from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Array, transform
from .betas import shaped_record
from .bones import ROOT, bone_names, has_edited_bones
from .editing import editing
from .pose import write_pose
from .record import Record, armature_of
from .replacing import set_armature_aside
from .skeleton import Skeleton

_CHANNELS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")
_NUDGE = 1e-3
"""In metres, radians and shares of a length: the least that is taken for the user's doing."""


@dataclass(frozen=True)
class Stance:
    """Channel by channel, since a matrix would take Euler angles the short way round."""

    place: dict[str, Any]
    bones: dict[str, dict[str, Any]]
    switches: dict[str, float]
    pose_position: Any

    @classmethod
    def of(cls, rig: Object) -> "Stance":
        def channels(owner: Any) -> dict[str, Any]:
            return {name: getattr(owner, name)[:] for name in _CHANNELS}

        return cls(
            channels(rig),
            {bone.name: channels(bone) for bone in rig.pose.bones},
            {name: value for name, value in rig.items() if isinstance(value, int | float)},
            armature_of(rig).pose_position,
        )

    def restore(self, rig: Object) -> None:
        bones = ((bone, self.bones.get(bone.name, {})) for bone in rig.pose.bones)
        for owner, channels in ((rig, self.place), *bones):
            for name, values in channels.items():
                setattr(owner, name, values)
        for name, value in self.switches.items():
            rig[name] = value
        armature_of(rig).pose_position = self.pose_position
        rig.update_tag()


def is_on_its_scan(context: Context, rig: Object) -> bool:
    """Whether it stands as its fit left it. The bones must have their own names."""
    record, shown = Record.load(rig), rig.evaluated_get(context.evaluated_depsgraph_get())
    fitted, world = Skeleton.of(record), np.array(shown.matrix_world)
    bones = [shown.pose.bones[name] for name in fitted.names]
    moves = world @ np.array([bone.matrix @ bone.bone.matrix_local.inverted() for bone in bones])
    turned = np.abs(moves[:, :3, :3] - fitted.world_from_rest()[..., :3]).max()
    # The sliders move the pelvis, but never the origin under it.
    is_reshaped = (shaped_record(rig).betas != record.betas).any()
    place = world[:2, 3] if is_reshaped else transform(world, np.array(bones[0].head))
    moved_m = np.abs(place - fitted.pelvis_world[: len(place)]).max() / record.units_per_metre
    return bool(max(turned, moved_m) < _NUDGE)


@contextmanager
def in_fitted_space(rig: Object, rebuilt: list[Object]) -> Iterator[None]:
    """Take back any transform that the user applied to the armature, for a block that poses it anew.

    It is applied again afterwards, since actions move bones in its unit. `rebuilt` then get it too.
    """
    applied = applied_transform(rig)
    if applied is None:
        yield
        return
    armature_of(rig).transform(applied.inverted())
    try:
        yield
        rig.matrix_world = rig.matrix_world @ applied.inverted()
        rig.pose.bones[Record.load(rig).joint_names[0]].location *= applied.median_scale
        for mesh in rebuilt:
            mesh.matrix_parent_inverse = applied
    finally:
        armature_of(rig).transform(applied)


@contextmanager
def keeping_edited_bones(context: Context, rig: Object, new: Record) -> Iterator[list[Object]]:
    """For a block that writes a fit's bones. Under another skeleton, edits go to the hidden copy it gives."""
    if not has_edited_bones(rig):
        yield []
        return
    old = Record.load(rig)
    joints, fitted = Skeleton.of(old).rest_joints, Skeleton.of(new).rest_joints
    if bone_names(old) != bone_names(new) or np.abs(joints - fitted).max() > _NUDGE * old.units_per_metre:
        yield [set_armature_aside(context, rig)]
        return
    with editing(context, rig) as bones:
        before = {
            bone.name: (
                bone.head[:],
                bone.tail[:],
                bone.roll,
                bone.parent and bone.parent.name,
                bone.use_connect,
            )
            for bone in bones
        }
    yield []
    with editing(context, rig) as bones:
        for name in before:
            bones[name].use_connect, bones[name].parent = False, None
        for name, (head, tail, roll, parent, _) in before.items():
            bone = bones[name]
            bone.head, bone.tail, bone.roll, bone.parent = head, tail, roll, bones.get(parent or "")
        for name, (*_, is_connected) in before.items():
            bones[name].use_connect = is_connected


def pose_on_scan(rig: Object, skeleton: Skeleton, origin: Array) -> None:
    with in_fitted_space(rig, []):
        rig.matrix_world = Matrix.Translation(origin.tolist())
        write_pose(rig, skeleton)


def applied_transform(rig: Object) -> Matrix | None:
    """By medians, so that a few edited joints do not count."""
    record, bones = shaped_record(rig), armature_of(rig).bones
    fitted, root = Skeleton.of(record).rest_joints, bones[ROOT].matrix_local
    heads = np.array([root.inverted() @ bones[name].head_local for name in record.joint_names])
    lengths, before = (np.linalg.norm((each - each[record.parents])[1:], axis=1) for each in (heads, fitted))
    scale = float(np.median(lengths / before))
    # Where the joints have not gone with the root, it is the root that was edited.
    aside_m = np.median(np.abs(heads / scale - fitted)[:, :2]) / record.units_per_metre
    applied = root @ Matrix.Scale(scale, 4)
    return applied if aside_m < _NUDGE < np.abs(np.array(applied) - np.eye(4)).max() else None
