"""The pose straight from an action's keys, where nothing else moves the bones.

Blender takes a fifth of a millisecond to evaluate a frame, and three times that with controls that are off.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from bpy.types import FCurve, Object, PoseBone

from ..arrays import Array, read
from ..rig.record import armature_of
from ..work import Progress, Work
from .actions import channels_of, rotation_channel
from .turns import matrices_of, quaternions_of, unit


def only_keys_move(armature: Object, shown: Object, names: list[str]) -> bool:
    """`shown` is the armature evaluated at any frame, which tells what its constraints' drivers give."""
    animation: Any = armature.animation_data
    if (
        not (animation and animation.action)
        or animation.nla_tracks
        or armature.parent
        or armature.constraints
    ):
        return False
    if (animation.action_blend_type, animation.action_influence) != ("REPLACE", 1):
        return False
    bones = _with_ancestors(armature, names)
    moving = {
        posed.name
        for posed in shown.pose.bones
        for constraint in posed.constraints
        if constraint.influence and not constraint.mute
        for posed in (posed, *(posed.parent_recursive if "IK" in constraint.type else ()))
    }
    return (
        armature_of(armature).pose_position == "POSE"
        and not armature_of(armature).animation_data
        and all(posed.name not in moving and _inherits_plainly(posed) for posed in bones)
        and all(map(_is_a_channel_or_constant, _curves(armature)))
        and all(_is_harmless(armature, curve) for curve in animation.drivers)
    )


def keyed_poses(armature: Object, names: list[str], frames: range) -> Work[Callable[[slice], Array]]:
    """What gives (frames, bones, 4, 4) in the armature's space, for some of the frames."""
    bones, channels = _with_ancestors(armature, names), {}
    curves = {(curve.data_path, curve.array_index): curve for curve in _curves(armature)}
    for place, posed in enumerate(bones):
        yield Progress("Reading the keys", place / len(bones))
        channels[posed.name] = [
            np.column_stack(
                [
                    _values(curves.get((posed.path_from_id(channel), index)), frames, value)
                    for index, value in enumerate(getattr(posed, channel))
                ]
            )
            for channel in ("location", rotation_channel(posed), "scale")
        ]

    def poses(batch: slice) -> Array:
        matrices: dict[str, Array] = {}
        for posed in bones:
            own = np.array(posed.bone.matrix_local, np.float64) @ _basis(posed, channels[posed.name], batch)
            if parent := posed.parent:
                own = matrices[parent.name] @ (np.linalg.inv(np.array(parent.bone.matrix_local, float)) @ own)
            matrices[posed.name] = own
        return np.stack([matrices[name] for name in names], axis=1)

    return poses


def _with_ancestors(armature: Object, names: list[str]) -> list[PoseBone]:
    """Each after its parent."""
    bones = (armature.pose.bones[name] for name in names)
    return list(dict.fromkeys(each for bone in bones for each in (*bone.parent_recursive[::-1], bone)))


def _curves(armature: Object) -> list[FCurve]:
    channels = channels_of(armature.animation_data.action, armature)
    curves = channels.fcurves if channels else ()
    return [
        curve for curve in curves if not (curve.mute or curve.is_empty or (curve.group and curve.group.mute))
    ]


def _inherits_plainly(posed: PoseBone) -> bool:
    bone = posed.bone
    return bone.use_inherit_rotation and bone.use_local_location and bone.inherit_scale == "FULL"


def _is_a_channel_or_constant(curve: FCurve) -> bool:
    """A constant of the object's own, as a switch that a clip sets is."""
    owner, _, channel = curve.data_path.rpartition(".")
    if owner.startswith("pose.bones") and channel.startswith(("location", "rotation_", "scale")):
        return channel != "rotation_mode" and ".constraints" not in owner
    return curve.data_path.startswith('["') and len(curve.keyframe_points) == 1 and not curve.modifiers


def _is_harmless(armature: Object, curve: FCurve) -> bool:
    """A driver of a bone's shape, or of a constraint by the object's own properties, which are constant."""
    if curve.data_path.endswith("custom_shape_scale_xyz"):
        return True
    variables: Any = curve.driver.variables
    return (
        curve.data_path.endswith(".influence")
        and curve.driver.is_simple_expression
        and "frame" not in curve.driver.expression
        and all(each.type == "SINGLE_PROP" and each.targets[0].id == armature for each in variables)
        and all(each.targets[0].data_path.startswith('["') for each in variables)
    )


def _values(curve: FCurve | None, frames: range, unkeyed: float) -> Array:
    if curve is None:
        return np.full(len(frames), unkeyed)
    keys = read(curve.keyframe_points, "co", 2)
    if not curve.modifiers and np.array_equal(keys[:, 0], frames):
        return keys[:, 1].astype(np.float64)
    return np.fromiter(map(curve.evaluate, frames), np.float64)


def _basis(posed: PoseBone, channels: list[Array], batch: slice) -> Array:
    location, rotation, scale = (values[batch] for values in channels)
    if posed.rotation_mode == "QUATERNION":
        turns = matrices_of(rotation)
    elif posed.rotation_mode == "AXIS_ANGLE":
        turns = matrices_of(quaternions_of(rotation[:, :1] * unit(rotation[:, 1:])))
    else:
        axes = np.eye(3)[["XYZ".index(axis) for axis in posed.rotation_mode[::-1]]]
        turns = reduce(np.matmul, (matrices_of(quaternions_of(rotation * axis)) for axis in axes))
    basis = np.tile(np.eye(4), (len(turns), 1, 1))
    basis[:, :3, :3], basis[:, :3, 3] = turns * scale[:, None], 0 if posed.bone.use_connect else location
    return basis
