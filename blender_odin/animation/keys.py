"""Keyframes: a whole clip as a new action, and single keys when Auto Keying is on."""

from collections.abc import Iterable
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, FCurve, Object

from ..arrays import Array, write
from ..errors import UserError
from ..exporting.motion import without_flips
from ..rig.bones import ROOT
from .figure import BODY_JOINTS, Figure
from .limbs import controlled_limbs

ROTATION_PATHS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}


def find_curve(rig: Object, path: str, index: int = 0) -> FCurve | None:
    animation: Any = rig.animation_data
    if not (animation and animation.action):
        return None
    if bpy.app.version < (4, 4):
        return animation.action.fcurves.find(path, index=index)
    strips = [strip for layer in animation.action.layers for strip in layer.strips if animation.action_slot]
    bag = strips[0].channelbag(animation.action_slot) if strips else None
    return bag.fcurves.find(path, index=index) if bag else None


def key_clip(
    context: Context, rig: Object, name: str, poses: Array, pelvis_m: Array, start: int, step: int = 1
) -> None:
    """Give the rig a new action. `poses` are axis-angle, in the figure's axes."""
    figure, scene, bones = Figure.of(rig), context.scene, rig.pose.bones
    animation = rig.animation_data_create()
    if animation.use_tweak_mode:
        raise UserError("Leave the NLA editor's tweak mode first.")
    if animation.action:
        # Or saving the file would drop it.
        animation.action.use_fake_user = True
    animation.action = bpy.data.actions.new(name)
    for limb in controlled_limbs(rig):
        rig[limb.switch] = 0.0
    for bone in (ROOT, *figure.names):
        bones[bone].matrix_basis.identity()
    frames = start + step * np.arange(len(poses))
    key_channels(rig, figure.names[0], "location", frames, figure.pelvis_location(pelvis_m))
    for bone, axes, turns in zip(figure.names, figure.axes, poses.swapaxes(0, 1), strict=True):
        # Fingers that the clip does not move stay free for a preset.
        if turns.any() or bone in figure.names[:BODY_JOINTS]:
            bones[bone].rotation_mode = "QUATERNION"
            key_channels(rig, bone, "rotation_quaternion", frames, quaternions(turns @ axes))
    scene.frame_end = max(scene.frame_end, int(frames[-1]))
    scene.frame_set(scene.frame_current)


def quaternions(axis_angles: Array) -> Array:
    half = np.linalg.norm(axis_angles, axis=1, keepdims=True) / 2
    turns = np.hstack([np.cos(half), axis_angles / 2 * np.sinc(half / np.pi)])
    return without_flips(turns)


def key_channels(rig: Object, bone: str, channel: str, frames: Array, values: Array) -> None:
    posed = rig.pose.bones[bone]
    # Makes the curves, their group and the action's slot, whichever of those this Blender has.
    posed.keyframe_insert(channel, group=bone)
    if not np.ptp(values, axis=0).any():
        ends = np.unique([0, len(frames) - 1])
        frames, values = frames[ends], values[ends]
    for index, column in enumerate(values.T):
        curve = find_curve(rig, posed.path_from_id(channel), index)
        curve.keyframe_points.clear()
        curve.keyframe_points.add(len(frames))
        write(curve.keyframe_points, "co", np.column_stack([frames, column]))
        curve.update()


def is_auto_keying(context: Context) -> bool:
    return context.scene.tool_settings.use_keyframe_insert_auto


def auto_key(context: Context, rig: Object, names: Iterable[str]) -> None:
    for name in names if is_auto_keying(context) else ():
        posed = rig.pose.bones[name]
        posed.keyframe_insert(ROTATION_PATHS.get(posed.rotation_mode, "rotation_euler"), group=name)
        if not (posed.bone.use_connect or all(posed.lock_location)):
            posed.keyframe_insert("location", group=name)


def key_switch(context: Context, rig: Object, switch: str, value: float) -> None:
    """Change a switch at this frame, and leave the frames before it as they were."""
    path, frame = f'["{switch}"]', context.scene.frame_current
    if not find_curve(rig, path):
        rig.keyframe_insert(path, frame=frame - 1)
    rig[switch] = value
    rig.keyframe_insert(path)
    for key in find_curve(rig, path).keyframe_points:
        if key.co.x in (frame - 1, frame):
            key.interpolation = "CONSTANT"
