"""Where a clip puts an actor's joints."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.motion.motion import PARENT, Motion

Vectors = Float[np.ndarray, "*batch 3"]
Matrices = Float[np.ndarray, "*batch 3 3"]


@dataclass(frozen=True)
class Posed:
    """By joint, for each frame, in a world whose Z is up."""

    turns: dict[str, Matrices]
    """From the zero pose, with the ancestors' turns included."""
    places_m: dict[str, Vectors]


def forward_kinematics(motion: Motion, rest_m: dict[str, Vectors]) -> Posed:
    rotations = dict(zip(motion.names, to_matrices(motion.poses.swapaxes(0, 1)), strict=True))
    turns, places_m = {"pelvis": rotations["pelvis"]}, {"pelvis": motion.pelvis_m}
    for name in motion.names[1:]:
        parent = PARENT[name]
        turns[name] = turns[parent] @ rotations[name]
        places_m[name] = places_m[parent] + turned(turns[parent], rest_m[name] - rest_m[parent])
    return Posed(turns, places_m)


def to_matrices(rotvecs: Vectors) -> Matrices:
    return Rotation.from_rotvec(rotvecs.reshape(-1, 3)).as_matrix().reshape(*rotvecs.shape, 3)


def to_rotvecs(matrices: Matrices) -> Vectors:
    return Rotation.from_matrix(matrices.reshape(-1, 3, 3)).as_rotvec().reshape(matrices.shape[:-1])


def squared_up(matrices: Matrices) -> Matrices:
    """Without single precision's rounding, for which scipy would take the SVD of each. One Newton step."""
    return matrices @ (1.5 * np.eye(3) - 0.5 * inverse(matrices) @ matrices)


def turned(turns: Matrices, vector: Vectors) -> Vectors:
    """One vector by every turn, in one matrix product."""
    return (turns.reshape(-1, 3) @ vector).reshape(turns.shape[:-1])


def inverse(turns: Matrices) -> Matrices:
    return turns.swapaxes(-1, -2)


def swing(start: Vectors, end: Vectors) -> Matrices:
    """The least turn from one direction to another."""
    axis = np.cross(start, end)
    return to_matrices(unit(axis) * np.arctan2(lengths(axis), dots(start, end))[..., None])
