"""A rig's motion as it evaluates, constraints included, keyed onto an armature that has none."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, FCurve, Object
from mathutils import Matrix

from ..arrays import Array, read, write

CHANNELS = [
    (path, index)
    for path, width in (("location", 3), ("rotation_quaternion", 4), ("scale", 3))
    for index in range(width)
]


def animated_frames(context: Context, rig: Object) -> range | None:
    """The action's frames, or the scene's for NLA strips."""
    animation = rig.animation_data
    if animation and any(not track.mute for track in animation.nla_tracks):
        return range(context.scene.frame_start, context.scene.frame_end + 1)
    if animation and animation.action:
        start, end = animation.action.frame_range.to_tuple()
        return range(round(start), round(end) + 1)
    return None


def sample_poses(context: Context, rig: Object, frames: range) -> Array:
    """(frames, bones, 4, 4): each bone in the space that the armature has at the first frame."""
    context.scene.collection.objects.link(rig)
    placements, poses = [], []
    for frame in frames:
        context.scene.frame_set(frame)
        evaluated = rig.evaluated_get(context.evaluated_depsgraph_get())
        placements.append(np.array(evaluated.matrix_world, np.float64))
        poses.append(read(evaluated.pose.bones, "matrix", 16).reshape(-1, 4, 4).transpose(0, 2, 1))
    context.scene.collection.objects.unlink(rig)
    return (np.linalg.inv(placements[0]) @ np.array(placements))[:, None] @ np.array(poses)


def key_poses(armature: Object, poses: dict[str, Array]) -> None:
    """`poses` has (frames, 4, 4) for each bone, in the armature's space."""
    armature.animation_data_create().action = bpy.data.actions.new("Motion")
    for posed in armature.pose.bones:
        basis, rest = poses[posed.name], np.array(posed.bone.matrix_local)
        if posed.parent:
            basis = (
                np.array(posed.parent.bone.matrix_local) @ np.linalg.pinv(poses[posed.parent.name]) @ basis
            )
        values = decomposed(np.linalg.inv(rest) @ basis)
        for (path, index), channel in zip(CHANNELS, values.T, strict=True):
            curve = new_curve(armature, posed.path_from_id(path), index)
            curve.keyframe_points.add(len(channel))
            write(curve.keyframe_points, "co", np.column_stack([np.arange(len(channel)), channel]))
            curve.update()


def decomposed(matrices: Array) -> Array:
    """(frames, 10), in the order of CHANNELS."""
    parts: list[Any] = [Matrix(matrix).decompose() for matrix in matrices.tolist()]
    values = np.array([(*location, *turn, *scale) for location, turn, scale in parts])
    values[:, 3:7] = without_flips(values[:, 3:7])
    return values


def without_flips(turns: Array) -> Array:
    """A quaternion and its negative are one rotation, but interpolating between them is a full spin."""
    flips = np.cumprod(np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1))
    return turns * np.concatenate([[1], flips])[:, None]


def new_curve(armature: Object, path: str, index: int) -> FCurve:
    action: Any = armature.animation_data.action
    if bpy.app.version < (4, 4):
        return action.fcurves.new(path, index=index)
    return action.fcurve_ensure_for_datablock(armature, path, index=index)
