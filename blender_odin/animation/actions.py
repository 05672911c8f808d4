"""Actions, built whole from arrays, in the layout of whichever Blender this is."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object, PoseBone
from mathutils import Euler, Quaternion

from ..arrays import Array, write
from ..scene.drafts import draft
from ..work import Progress, Work
from .turns import quaternions_in, without_flips

HAS_SLOTS = bpy.app.version >= (4, 4)
ROTATION_CHANNELS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}


@dataclass(frozen=True)
class Track:
    bone: str
    channel: str
    values: Array
    """(frames, components)."""


def rotation_channel(posed: PoseBone) -> str:
    return ROTATION_CHANNELS.get(posed.rotation_mode, "rotation_euler")


def rotation_track(posed: PoseBone, quaternions: Array) -> Track:
    """In the bone's own rotation mode, because changing that would silence its other actions."""
    values = without_flips(quaternions)
    if posed.rotation_mode == "AXIS_ANGLE":
        sines = np.linalg.norm(values[:, 1:], axis=1, keepdims=True)
        axes = np.where(sines > 0, values[:, 1:] / sines.clip(min=1e-12), (0, 1, 0))
        values = np.hstack([2 * np.arctan2(sines, values[:, :1]), axes])
    elif posed.rotation_mode != "QUATERNION":
        eulers = [Euler((0, 0, 0), posed.rotation_mode)]
        for turn in values.tolist():
            eulers.append(Quaternion(turn).to_euler(posed.rotation_mode, eulers[-1]))
        values = np.array(eulers[1:])
    return Track(posed.name, rotation_channel(posed), values)


def basis_tracks(posed: PoseBone, matrices: Array, parent_matrices: Array) -> list[Track]:
    """The location and the rotation that give a bone these (frames, 4, 4), in the armature's space."""
    bone = posed.bone
    from_parent = np.array(bone.matrix_local.inverted() @ bone.parent.matrix_local)
    # A bone under one that is scaled to zero may be anywhere.
    is_flat = np.linalg.det(parent_matrices) == 0
    bases = from_parent @ np.linalg.solve(
        np.where(is_flat[:, None, None], np.eye(4), parent_matrices), matrices
    )
    return [Track(posed.name, "location", bases[:, :3, 3]), rotation_track(posed, quaternions_in(bases))]


def draft_action(name: str, frames: Array, tracks: list[Track]) -> Work[Action]:
    action: Any = draft(bpy.data.actions.new(name))
    if HAS_SLOTS:
        action.layers.new("Layer").strips.new(type="KEYFRAME").channelbags.new(
            action.slots.new("OBJECT", name)
        )
    yield from write_tracks(channels_of(action), frames, tracks)
    return action


def write_tracks(channels: Any, frames: Array, tracks: list[Track]) -> Work[None]:
    """In place of the keys that those channels had."""
    for place, track in enumerate(tracks):
        yield Progress("Writing keys", place / len(tracks))
        path = f'pose.bones["{bpy.utils.escape_identifier(track.bone)}"].{track.channel}'
        moves = (track.values != track.values[0]).any()
        keyed = slice(None) if moves else np.unique([0, len(frames) - 1])
        for index, column in enumerate(track.values[keyed].T):
            curve = write_curve(channels, path, index, np.column_stack([frames[keyed], column]))
            if not curve.group:
                curve.group = channels.groups.get(track.bone) or channels.groups.new(track.bone)


def write_curve(channels: Any, path: str, index: int, keys: Array) -> FCurve:
    """`keys` are rows of frame and value. A curve that loops goes on looping; other modifiers are dropped."""
    curve = channels.fcurves.find(path, index=index) or channels.fcurves.new(path, index=index)
    for modifier in [each for each in curve.modifiers if each.type != "CYCLES"]:
        curve.modifiers.remove(modifier)
    curve.mute = False
    curve.keyframe_points.clear()
    curve.keyframe_points.add(len(keys))
    write(curve.keyframe_points, "co", keys)
    curve.update()
    return curve


def channels_of(action: Any, rig: Object | None = None) -> Any:
    """What holds the action's `fcurves` and `groups` for this rig, or None if nothing is keyed."""
    if not HAS_SLOTS:
        return action
    slot, strips = _slot_for(action, rig), [strip for layer in action.layers for strip in layer.strips]
    return strips[0].channelbag(slot) if slot and strips else None


def _slot_for(action: Any, rig: Object | None) -> Any:
    """The slot that the rig plays or last played, else the first for an object."""
    animation: Any = rig and rig.animation_data
    if animation and animation.action == action:
        return animation.action_slot
    last = action.slots.get(animation.last_slot_identifier) if animation else None
    return last or next((slot for slot in action.slots if slot.target_id_type != "KEY"), None)


def assign_action(armature: Object, action: Action) -> None:
    animation = armature.animation_data_create()
    slot = _slot_for(action, armature) if HAS_SLOTS else None
    animation.action = action
    if slot:
        animation.action_slot = slot


def active_action(rig: Object) -> Action | None:
    return rig.animation_data.action if rig.animation_data else None


def find_curve(rig: Object, path: str, action: Action | None = None) -> FCurve | None:
    """In the rig's active action, unless another is named."""
    action = action or active_action(rig)
    channels = channels_of(action, rig) if action else None
    return next((curve for curve in channels.fcurves if curve.data_path == path), None) if channels else None
