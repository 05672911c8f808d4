"""A clip from the engine as a rig's action."""

import numpy as np
from bpy.types import Action, Context, Object

from ..arrays import Array
from ..errors import UserError
from ..rig.bones import ROOT
from ..rig.record import Record
from ..work import Work
from .actions import Track, assign_action, draft_action, find_curve, without_flips
from .joints import BODY_JOINTS, Joints
from .limbs import controlled_limbs


def draft_clip(
    rig: Object, name: str, poses: Array, pelvis_m: Array, start: int, step: int = 1
) -> Work[Action]:
    """`poses` are axis-angle, in SMPL's axes."""
    if rig.animation_data and rig.animation_data.use_tweak_mode:
        raise UserError("Leave the NLA editor's tweak mode first.")
    joints = Joints.of(rig)
    tracks = [Track(joints.names[0], "location", joints.pelvis_location(pelvis_m))]
    for bone, axes, turns in zip(joints.names, joints.axes, poses.swapaxes(0, 1), strict=True):
        # Fingers that the clip does not move stay free for a preset.
        if turns.any() or bone in joints.names[:BODY_JOINTS]:
            tracks.append(Track(bone, "rotation_quaternion", quaternions(turns @ axes)))
    return (yield from draft_action(name, start + step * np.arange(len(poses)), tracks))


def play_clip(context: Context, rig: Object, action: Action) -> None:
    if rig.animation_data and rig.animation_data.action:
        # Or saving the file would drop it.
        rig.animation_data.action.use_fake_user = True
    assign_action(rig, action)
    for limb in controlled_limbs(rig):
        rig[limb.switch] = 0.0
    for name in (ROOT, *Record.load(rig).joint_names):
        posed = rig.pose.bones[name]
        posed.matrix_basis.identity()
        if find_curve(rig, posed.path_from_id("rotation_quaternion")):
            posed.rotation_mode = "QUATERNION"
    scene = context.scene
    scene.frame_end = max(scene.frame_end, round(action.frame_range[1]))
    scene.frame_set(scene.frame_current)


def quaternions(axis_angles: Array) -> Array:
    half = np.linalg.norm(axis_angles, axis=1, keepdims=True) / 2
    turns = np.hstack([np.cos(half), axis_angles / 2 * np.sinc(half / np.pi)])
    return without_flips(turns)
