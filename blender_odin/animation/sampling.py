"""Animation as Blender evaluates it, frame by frame, for the engine."""

from typing import Any

import numpy as np
from bpy.types import Context, Object

from ..arrays import Array, Arrays
from ..errors import UserError
from ..exporting.motion import sample_poses
from ..rig.record import armature_of
from ..scene.editing import scratch_scene
from .bones import shown_pose
from .figure import unscaled


def scene_rate(context: Context) -> float:
    return context.scene.render.fps / context.scene.render.fps_base


def sample_bones(context: Context, armature: Object, names: list[str], frames: range | None) -> Array:
    """(frames, bones, 4, 4) in the armature's space. With no frames, the pose as it stands."""
    if frames is None:
        pose = shown_pose(context, armature)
        return np.array([[pose[name] for name in names]], np.float64)
    # In a scene of its own, so that no mesh is deformed and the user's frame stays as it is.
    with scratch_scene(context):
        poses = sample_poses(context, armature, frames)
    return poses[:, [armature.pose.bones.find(name) for name in names]]


def read_take(context: Context, source: Object, frames: range | None) -> tuple[dict[str, Any], Arrays]:
    """Any armature's motion in the world, as the engine's `Take`."""
    bones = sorted(armature_of(source).bones, key=lambda bone: len(bone.parent_recursive))
    if not bones:
        raise UserError(f'"{source.name}" has no bones.')
    names = [bone.name for bone in bones]
    rest = np.array([bone.matrix_local for bone in bones], np.float64)
    posed = first_placement(context, source, frames) @ sample_bones(context, source, names, frames)
    if not (np.linalg.det(posed) > 0).all():
        raise UserError(f'"{source.name}" or one of its bones is mirrored or scaled to zero.')
    parents = [names.index(bone.parent.name) if bone.parent else -1 for bone in bones]
    turns = unscaled(posed) @ unscaled(rest).swapaxes(1, 2)
    take = {"name": source.name, "bones": names, "parents": parents, "rate": scene_rate(context)}
    return take, {"rest": rest[:, :3, 3], "turns": turns, "places": posed[..., :3, 3]}


def first_placement(context: Context, source: Object, frames: range | None) -> Array:
    if frames is None:
        return np.array(source.evaluated_get(context.evaluated_depsgraph_get()).matrix_world, np.float64)
    with scratch_scene(context) as scene:
        scene.collection.objects.link(source)
        scene.frame_set(frames[0])
        return first_placement(context, source, None)
