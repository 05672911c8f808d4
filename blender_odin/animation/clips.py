"""A rig's clips: its actions, and new ones from the engine's poses. No action's motion is ever lost."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Context, Object

from ..arrays import Array
from ..errors import UserError
from ..rig.bones import ROOT, present_names
from ..rig.record import Record, is_rig
from ..work import Work
from .actions import (
    Track,
    active_action,
    assign_action,
    channels_of,
    draft_action,
    find_curve,
    rotation_channel,
    rotation_track,
    write_curve,
)
from .joints import BODY_JOINTS, Joints
from .limbs import controlled_limbs
from .turns import quaternions_of

CLIPS = "odin_clips"
"""On the armature object, the actions that ODin has put on it or taken off it."""
REVISED = "odin_revised"
"""On an action that is kept only as it was before a revision."""


def clips_of(rig: Object) -> list[Action]:
    """The active action first. A saved action for these bones counts too, unless it is another rig's."""
    own = _actions_of(rig)
    taken = {action for other in bpy.data.objects if is_rig(other) for action in _actions_of(other)}
    bones = tuple(rig.pose.bones[name].path_from_id() for name in _joint_bones(rig))
    spare = [
        action
        for action in bpy.data.actions
        if action.use_fake_user and action.users == 1 and action not in taken and not action.get(REVISED)
        if (channels := channels_of(action, rig))
        and any(curve.data_path.startswith(bones) for curve in channels.fcurves)
    ]
    return own + spare


def _actions_of(rig: Object) -> list[Action]:
    tracks: Any = rig.animation_data.nla_tracks if rig.animation_data else ()
    listed = [action for action in rig.get(CLIPS, {}).values() if action and not action.get(REVISED)]
    found = [active_action(rig), *(strip.action for track in tracks for strip in track.strips), *listed]
    return [action for action in dict.fromkeys(found) if action]


def _joint_bones(rig: Object) -> list[str]:
    return list(present_names(rig, [ROOT, *Record.load(rig).joint_names]).values())


def draft_clip(
    rig: Object, name: str, poses: Array, pelvis_m: Array, start: int, step: int = 1
) -> Work[Action]:
    """`poses` are axis-angle, in SMPL's axes."""
    need_no_tweaking(rig)
    joints = Joints.of(rig)
    tracks = [Track(joints.bones[0], "location", joints.pelvis_location(pelvis_m))]
    for bone, axes, turns in zip(joints.bones, joints.axes, poses.swapaxes(0, 1), strict=True):
        # Fingers that the clip does not move stay free for a preset.
        if turns.any() or bone in joints.bones[:BODY_JOINTS]:
            tracks.append(rotation_track(rig.pose.bones[bone], quaternions_of(turns @ axes)))
    return (yield from draft_action(name, start + step * np.arange(len(poses)), tracks))


def play_clip(context: Context, rig: Object, action: Action) -> None:
    put_on(rig, action)
    for limb in controlled_limbs(rig):
        rig[limb.switch] = 0.0
    for name in _joint_bones(rig):
        rig.pose.bones[name].matrix_basis.identity()
    scene = context.scene
    scene.frame_end = max(scene.frame_end, round(action.frame_range[1]))
    scene.frame_set(scene.frame_current)


def put_on(rig: Object, action: Action) -> None:
    kept = [each for each in (*rig.get(CLIPS, {}).values(), active_action(rig), action) if each]
    for each in (active_action(rig), action):
        if each:
            # Or saving the file would drop it, once the rig is deleted or plays another.
            each.use_fake_user = True
    rig[CLIPS] = {str(place): each for place, each in enumerate(dict.fromkeys(kept))}
    assign_action(rig, action)
    settle_switches(rig)


def settle_switches(rig: Object) -> None:
    """Once one clip keys a limb's switch, all must, or each would play in the mode that the last one left."""
    clips = [action for action in (*clips_of(rig), *rig.get(CLIPS, {}).values()) if action]
    for limb in controlled_limbs(rig):
        path = f'["{limb.switch}"]'
        if limb.target not in rig.pose.bones or not any(find_curve(rig, path, action) for action in clips):
            continue
        target = rig.pose.bones[limb.target]
        for action in clips:
            if (channels := channels_of(action, rig)) and not (
                action.library or find_curve(rig, path, action)
            ):
                keyed = (target.path_from_id(channel) for channel in ("location", rotation_channel(target)))
                in_ik = any(find_curve(rig, each, action) for each in keyed)
                write_curve(channels, path, 0, np.array([[action.frame_range[0], in_ik]]))


def plays_a_clip(context: Context, rig: Object) -> bool:
    """Whether its bones are keyed over several frames, and are all where those keys put them."""
    action = active_action(rig)
    if rig.animation_data and not action:
        return any(track.strips and not track.mute for track in rig.animation_data.nla_tracks)
    channels = channels_of(action, rig) if action else None
    curves = [curve for curve in channels.fcurves if curve.is_valid] if channels else []
    curves = [curve for curve in curves if curve.data_path.startswith("pose.bones") and not curve.mute]
    frame = context.scene.frame_current_final
    return any(len(curve.keyframe_points) > 1 for curve in curves) and all(
        np.isclose(
            np.ravel(rig.path_resolve(curve.data_path))[curve.array_index], curve.evaluate(frame), atol=1e-4
        )
        for curve in curves
    )


def need_no_tweaking(rig: Object) -> None:
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise UserError("Leave the NLA editor's tweak mode first.")
