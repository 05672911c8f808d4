"""Pose correctives: nine shape keys for each joint, worth the entries of its rotation less the identity.

Their drivers are simple expressions, which Blender evaluates without Python, so they follow the pose in a
file that is opened without the extension, or with scripts turned off.
"""

from itertools import product
from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import Array
from .record import armature_of
from .skeleton import Z_UP_FROM_Y_UP, Skeleton

PREFIX = "Pose"


def corrective_amounts(skeleton: Skeleton) -> Array:
    return (Z_UP_FROM_Y_UP.T @ skeleton.rotations[1:] @ Z_UP_FROM_Y_UP - np.eye(3)).ravel()


def expressions(model_from_bone: Array) -> list[str]:
    """Row by row, in terms of the bone's own quaternion. All are zero while `rest` is 1."""
    axis = ["({:.6f}*x{:+.6f}*y{:+.6f}*z)".format(*row) for row in model_from_bone]

    def rest_of(row: int, column: int) -> str:
        if row == column:
            return "+w*w-1"
        return f"{'-' if (column - row) % 3 == 1 else '+'}w*{axis[3 - row - column]}"

    return [
        f"2*(1-rest)*({axis[row]}*{axis[column]}{rest_of(row, column)})"
        for row, column in product(range(3), repeat=2)
    ]


def drive_by_bone(keys: list[Any], rig: Object, bone: str) -> None:
    armature = armature_of(rig)
    model_from_bone = Z_UP_FROM_Y_UP.T @ np.array(armature.bones[bone].matrix_local.to_3x3())
    for key, expression in zip(keys, expressions(model_from_bone), strict=True):
        driver = key.driver_add("value").driver
        for name in "wxyz":
            variable = driver.variables.new()
            variable.name, variable.type = name, "TRANSFORMS"
            target = variable.targets[0]
            target.id, target.bone_target, target.transform_space = rig, bone, "LOCAL_SPACE"
            target.rotation_mode, target.transform_type = "QUATERNION", f"ROT_{name.upper()}"
        # A bone keeps its own rotation while the armature shows its rest position.
        rest = driver.variables.new()
        rest.name, rest.targets[0].id_type = "rest", "ARMATURE"
        rest.targets[0].id, rest.targets[0].data_path = armature, "pose_position"
        driver.expression = expression


def corrective_keys(target: Object) -> list[Any]:
    keys = target.data.shape_keys  # type: ignore[union-attr]
    named = keys.key_blocks if keys else ()
    return [key for key in named if key.name.startswith(PREFIX) and key.name.removeprefix(PREFIX).isdigit()]


def drive_correctives(target: Object, rig: Object, joint_names: list[str]) -> None:
    keys = corrective_keys(target)
    for start, bone in zip(range(0, len(keys), 9), joint_names[1:], strict=False):
        drive_by_bone(keys[start : start + 9], rig, bone)


def hold_correctives(copy: Object, amounts: Array | None = None) -> None:
    """Fix the correctives of a copy of a body at these amounts, or at zero. It gets a mesh of its own."""
    if not corrective_keys(copy):
        return
    copy.data = copy.data.copy()
    for key in corrective_keys(copy):
        key.driver_remove("value")
        key.value = 0.0 if amounts is None else float(amounts[int(key.name.removeprefix(PREFIX))])
