"""Animation as Blender evaluates it, frame by frame, for the engine."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from bpy.types import Context, Depsgraph, Object

from ..arrays import Array, Arrays, read
from ..errors import UserError
from ..rig.record import armature_of
from ..rig.volume import followed_joint
from ..scene.editing import spare_scene
from ..work import Progress, Work, in_batches
from .keyed import keyed_poses, only_keys_move
from .turns import unscaled

FRAMES_AT_ONCE, KEYED_FRAMES_AT_ONCE = 50, 500
"""A few hundredths of a second of work, between which the interface runs."""


def scene_rate(context: Context) -> float:
    return context.scene.render.fps / context.scene.render.fps_base


def animated_frames(context: Context, rig: Object) -> range | None:
    """The action's frames, or the scene's for NLA strips."""
    animation = rig.animation_data
    if animation and any(not track.mute for track in animation.nla_tracks):
        return range(context.scene.frame_start, context.scene.frame_end + 1)
    if animation and animation.action:
        start, end = animation.action.frame_range.to_tuple()
        return range(round(start), round(end) + 1)
    return None


def sample_bones(
    context: Context,
    armature: Object,
    names: list[str],
    frames: range | None,
    digest: Callable[[Array, Array], Arrays],
    keyed: Sequence[Object] = (),
) -> Work[Arrays]:
    """What `digest` makes of each frame, or with no frames, of the pose as it stands.

    It gets the bones in batches, (frames, bones, 4, 4), in the space that the armature has at the
    first frame, and the matrix from that space to the world. With frames, the values of the shape keys of
    each object in `keyed` come too, under its name.
    """
    order = [armature.pose.bones.find(name) for name in names]

    def seen_in(depsgraph: Depsgraph) -> tuple[Array, Array]:
        evaluated = armature.evaluated_get(depsgraph)
        bones = read(evaluated.pose.bones, "matrix", 16)[order].reshape(-1, 4, 4).swapaxes(1, 2)
        return np.array(evaluated.matrix_world, np.float64), bones.astype(np.float64)

    if frames is None:
        armature.update_tag()
        placement, bones = seen_in(context.evaluated_depsgraph_get())
        return digest(bones[None], placement)

    stage = "Sampling the animation"
    yield Progress(stage, 0.0)
    # In a scene of its own, so that no mesh is deformed and the user's frame and pose stay as they are.
    with spare_scene() as scene:
        for each in (armature, *keyed):
            scene.collection.objects.link(each)

        def seen_at(frame: int) -> tuple[Array, Array]:
            scene.frame_set(frame)
            return seen_in(scene.view_layers[0].depsgraph)

        def key_values(target: Any) -> Array:
            keys = target.data.shape_keys.evaluated_get(scene.view_layers[0].depsgraph)
            return read(keys.key_blocks, "value", 1)[1:, 0]

        first, _ = seen_at(frames[0])
        if not np.linalg.det(first):
            raise UserError(f'"{armature.name}" is scaled to zero along an axis.')

        def sample(batch: slice) -> Arrays:
            seen = [(*seen_at(frame), *map(key_values, keyed)) for frame in frames[batch]]
            placements, bones, *values = map(np.array, zip(*seen, strict=True))
            keys = dict(zip((each.name for each in keyed), values, strict=True))
            return digest((np.linalg.inv(first) @ placements)[:, None] @ bones, first) | keys

        shown = armature.evaluated_get(scene.view_layers[0].depsgraph)
        if not keyed and only_keys_move(armature, shown, names):
            poses = yield from keyed_poses(armature, names, frames)
            batches = yield from in_batches(
                stage, len(frames), KEYED_FRAMES_AT_ONCE, lambda batch: digest(poses(batch), first)
            )
        else:
            batches = yield from in_batches(stage, len(frames), FRAMES_AT_ONCE, sample)
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def read_take(context: Context, source: Object, frames: range | None) -> Work[tuple[dict[str, Any], Arrays]]:
    """Any armature's motion in the world, as the engine's `Take`."""
    # No joint is matched to a volume bone, and their constraints would make the sampling slow.
    wanted = (bone for bone in armature_of(source).bones if bone.children or not followed_joint(bone.name))
    bones = sorted(wanted, key=lambda bone: len(bone.parent_recursive))
    if not bones:
        raise UserError(f'"{source.name}" has no bones.')
    names = [bone.name for bone in bones]
    rest = np.array([bone.matrix_local for bone in bones], np.float64)
    parents = [names.index(bone.parent.name) if bone.parent else -1 for bone in bones]
    take = {"name": source.name, "bones": names, "parents": parents, "rate": scene_rate(context)}

    def in_the_world(matrices: Array, placement: Array) -> Arrays:
        posed = placement @ matrices
        if not (np.linalg.det(posed) > 0).all():
            raise UserError(f'"{source.name}" or one of its bones is mirrored or scaled to zero.')
        return {"turns": unscaled(posed) @ unscaled(rest).swapaxes(1, 2), "places": posed[..., :3, 3]}

    return take, {"rest": rest[:, :3, 3]} | (
        yield from sample_bones(context, source, names, frames, in_the_world)
    )
