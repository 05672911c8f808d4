"""Pose correctives: nine shape keys for each joint, worth the entries of its rotation less the identity.

Their drivers are simple expressions, which Blender evaluates without Python, so they follow the pose in a
file that is opened without the extension, or with scripts turned off.
"""

import re
from itertools import product
from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import Array
from ..scene.meshes import key_blocks
from .record import armature_of
from .skeleton import Z_UP_FROM_Y_UP, Skeleton

PREFIX, CORRECTION = "Pose", "Correction "
"""How the names of the body's pose correctives start, and those of a rigged scan's corrections."""
_REGION = r"spine|neck|(left|right)_(hip|knee|ankle|shoulder|elbow|wrist|fingers)"


def is_correction(name: str) -> bool:
    return bool(re.fullmatch(f"{CORRECTION}({_REGION})", name))


def is_driven(name: str) -> bool:
    """Whether ODin drives a shape key of this name by the pose."""
    return _is_corrective(name) or is_correction(name)


def _is_corrective(name: str) -> bool:
    return bool(re.fullmatch(rf"{PREFIX}\d{{3}}", name))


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


def add_turn_variables(driver: Any, rig: Object, bone: str, names: str) -> None:
    """The bone's own quaternion, constraints included."""
    for name, part in zip(names, "WXYZ", strict=True):
        variable = driver.variables.new()
        variable.name, variable.type = name, "TRANSFORMS"
        target = variable.targets[0]
        target.id, target.bone_target, target.transform_space = rig, bone, "LOCAL_SPACE"
        target.rotation_mode, target.transform_type = "QUATERNION", f"ROT_{part}"


def add_rest_variable(driver: Any, rig: Object) -> None:
    """A bone keeps its own rotation while the armature shows its rest position."""
    rest = driver.variables.new()
    rest.name, rest.targets[0].id_type = "rest", "ARMATURE"
    rest.targets[0].id, rest.targets[0].data_path = armature_of(rig), "pose_position"


def drive_by_bone(keys: list[Any], rig: Object, bone: str) -> None:
    model_from_bone = Z_UP_FROM_Y_UP.T @ np.array(armature_of(rig).bones[bone].matrix_local.to_3x3())
    for key, expression in zip(keys, expressions(model_from_bone), strict=True):
        driver = key.driver_add("value").driver
        add_turn_variables(driver, rig, bone, "wxyz")
        add_rest_variable(driver, rig)
        driver.expression = expression


def corrective_keys(target: Object) -> list[Any]:
    return [key for key in key_blocks(target) if _is_corrective(key.name)]


def drive_correctives(target: Object, rig: Object, joint_names: list[str]) -> None:
    keys = corrective_keys(target)
    for start, bone in zip(range(0, len(keys), 9), joint_names[1:], strict=False):
        drive_by_bone(keys[start : start + 9], rig, bone)


def hold_correctives(copy: Object, amounts: Array | None = None) -> None:
    """Fix a copy's driven keys as in the scanned pose, given its correctives' amounts, or else as at rest.

    It gets a mesh of its own.
    """
    if not any(is_driven(key.name) for key in key_blocks(copy)):
        return
    copy.data = copy.data.copy()
    for key in (key for key in key_blocks(copy) if is_driven(key.name)):
        key.driver_remove("value")
        if amounts is None or is_correction(key.name):
            key.value = float(amounts is not None)
        else:
            key.value = float(amounts[int(key.name.removeprefix(PREFIX))])
