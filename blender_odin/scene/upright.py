"""Standing a person up whose file is Y up, or Y down, and does not say so."""

from typing import Any, cast

import numpy as np
from bpy.types import Scene
from mathutils import Matrix, Quaternion

from ..answers import FitAnswer
from ..arrays import Array, transform
from .survey import Answer, known_origin

TURNS = {
    "Z": np.eye(3),
    "Y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "NEGATIVE_Y": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
}
"""By the axis that is up in the file. Its last row is that axis."""
_FLOOR_DEPTH, _FLOOR_SHARE = 0.02, 0.2
"""A floor holds that share of the points within that share of the scan's size. Soles hold a twentieth."""
_TALLER, _AS_WIDE = 1.3, 0.6
"""Height over depth, even when seated, and height over width, even with spread arms."""


def up_in_scan(points: Array, are_splats: bool) -> str:
    """By its floor, or else by its length. Splats are trained in a camera's axes, where Y is down."""
    points = points[:: 1 + len(points) // 10_000]
    low, high = np.percentile(points, [1, 99], axis=0)
    heights = {up: points @ turn[2] for up, turn in TURNS.items()}
    depth = _FLOOR_DEPTH * (high - low).max()
    floors = {up: np.mean(each < np.percentile(each, 1) + depth) for up, each in heights.items()}
    if max(floors.values()) > _FLOOR_SHARE:
        return max(floors, key=floors.__getitem__)
    x, y, z = high - low
    if y > _TALLER * z and y > _AS_WIDE * x:
        return "NEGATIVE_Y" if are_splats else "Y"
    return "Z"


def up_in_fit(scene: Scene, result: FitAnswer) -> str:
    """By the person's trunk, unless their scan is in the scene as its file has it."""
    joints, names = result["joints"], result["joint_names"].tolist()
    trunk = joints[names.index("neck")] - joints[0]
    if np.abs(trunk).argmax() != 1 or known_origin(scene, joints[0]) is not None:
        return "Z"
    up = "Y" if trunk[1] > 0 else "NEGATIVE_Y"
    return "Z" if _are_in_a_scan(scene, joints) and not _are_in_a_scan(scene, joints @ TURNS[up].T) else up


def _are_in_a_scan(scene: Scene, joints: Array) -> bool:
    inner_low, inner_high = np.percentile(joints, [10, 90], axis=0)
    for each in scene.objects:
        if each.type in ("MESH", "POINTCLOUD") and not each.find_armature():
            corners = transform(np.array(each.matrix_world), np.array(each.bound_box))
            if (corners.min(axis=0) < inner_low).all() and (inner_high < corners.max(axis=0)).all():
                return True
    return False


def stood_up(result: Answer, up: str) -> Answer:
    """With all that a rig is built from turned about the origin."""
    if up == "Z":
        return result
    turn, turned = TURNS[up], cast(Any, dict(result))
    pelvises = (
        result["body_joint_template"][0] + result["hypothesis_betas"] @ result["body_joint_directions"][0].T
    )
    turned["hypothesis_trans"] = (pelvises + result["hypothesis_trans"]) @ turn.T - pelvises
    for key in turned.keys() & {"clip_pelvis_world", "scenery_vertices"}:
        turned[key] = turned[key] @ turn.T
    # A clip's poses are in the body's axes, which differ from the file's by a turn about the same X.
    for key in turned.keys() & {"hypothesis_poses", "clip_poses"}:
        turned[key] = turned[key].copy()
        turned[key][:, 0] = [_turned(turn, axis_angle) for axis_angle in turned[key][:, 0]]
    return turned


def _turned(turn: Array, axis_angle: Array) -> Any:
    rotation = Matrix(turn.tolist()).to_quaternion() @ Quaternion(axis_angle.tolist())
    return rotation.to_exponential_map()
