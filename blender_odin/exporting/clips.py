"""A rig's clips as Blender evaluates them, constraints and IK included."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Action, Context, Object

from ..animation.actions import assign_action, find_curve
from ..animation.clips import clips_of
from ..animation.limbs import controlled_limbs
from ..animation.sampling import animated_frames, sample_bones
from ..arrays import Array
from ..scene.drafts import draft
from ..work import Work
from .morphs import stand_in

AT_REST = {
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "scale": (1, 1, 1),
}


@dataclass(frozen=True)
class Clip:
    poses: Array
    """(frames, bones, 4, 4) in the armature's space."""
    values: dict[Object, Array]
    """For each mesh, (frames, keys)."""


def sample_clips(
    context: Context, rig: Object, bones: list[str], keys: dict[Object, list[Any]], which: str
) -> Work[dict[str, Clip]]:
    """By name, the playing one first. `keys` are the shape keys to follow on each mesh."""
    animation, players = rig.animation_data, {}
    if which == "NONE":
        return {}
    tracks = [track for track in animation.nla_tracks if not track.mute] if animation else []
    if tracks and (which == "PLAYING" or _is_an_edit(tracks)):
        players[context.scene.name] = rig
    elif not tracks and animation and animation.action:
        players[animation.action.name] = rig
    for action in clips_of(rig) if which == "ALL" else ():
        if tracks or not animation or action != animation.action:
            players[action.name + " Action" * (action.name in players)] = _player_of(rig, action)
    clips = {}
    for name, player in players.items():
        frames, present = animated_frames(context, player), [bone for bone in bones if bone]
        keyed = {source: stand_in(own, rig, player) for source, own in keys.items() if own}
        found = yield from sample_bones(
            context, player, present, frames, lambda poses, _: {"": poses}, list(keyed.values())
        )
        poses, values = found[""], {source: found[each.name] for source, each in keyed.items()}
        no_root = np.broadcast_to(np.eye(4), (len(poses), len(bones) - len(present), 4, 4))
        clips[name] = Clip(np.concatenate([no_root, poses], axis=1), values)
    return clips


def _is_an_edit(tracks: list[Any]) -> bool:
    """Tracks that each hold one whole action, all from the same frame, only keep those actions."""
    strips = [strip for track in tracks for strip in track.strips]
    return (
        any(len(track.strips) > 1 for track in tracks)
        or len({strip.frame_start for strip in strips}) > 1
        or any((strip.repeat, strip.scale, strip.blend_type) != (1, 1, "REPLACE") for strip in strips)
    )


def _player_of(rig: Object, action: Action) -> Object:
    """A copy that plays only this action, and keeps nothing of the pose that another has left."""
    player: Any = draft(rig.copy())
    animation = player.animation_data_create()
    animation.use_tweak_mode = animation.use_nla = False
    for track in animation.nla_tracks:
        track.mute = True
    for bone in player.pose.bones:
        for channel, value in AT_REST.items():
            if find_curve(rig, bone.path_from_id(channel)):
                setattr(bone, channel, value)
    assign_action(player, action)
    for limb in controlled_limbs(player):
        player[limb.switch] = float(bool(find_curve(player, f'pose.bones["{limb.target}"].location')))
    return player
