"""Which vertices the user has sculpted or painted weights on, and the same strokes on a new fit's mesh.

Each mesh keeps, in hidden attributes, where the fit put every vertex and a code of the weights that it gave.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import Array, read, write
from ..scene.layers import read_integers
from ..scene.meshes import key_blocks, mesh_in, move_points, read_points
from ..work import Progress, Work
from .parts import FITTED_PLACE, FITTED_WEIGHTS, Stamp, geometry_checksum, key_checksum
from .skin import Weights, add_weights

_MOST_SCULPTED = 0.9
"""Where a larger share of the vertices has moved, a transform was applied to the mesh."""


def sculpted_moves(old: Object, stamp: Stamp) -> Array | None:
    """For each vertex. None where the mesh is from 0.3.0 or before, or has other faces than it was given."""
    mesh = mesh_in(old)
    if FITTED_PLACE not in mesh.attributes or FITTED_WEIGHTS not in mesh.attributes:
        return None
    fitted = _fitted_places(mesh)
    return read_points(mesh) - fitted if geometry_checksum(old, fitted) == stamp.geometry else None


def fitted_from_applied(old: Object) -> Array:
    """For row vectors, what takes back the turn and the scale that the user has applied to the mesh."""
    points, mesh = read_points(mesh_in(old)), mesh_in(old)
    fitted = _fitted_places(mesh) if FITTED_PLACE in mesh.attributes else points
    if (points != fitted).any(axis=1).mean() <= _MOST_SCULPTED:
        return np.eye(3)
    return np.linalg.lstsq(points - points.mean(axis=0), fitted - fitted.mean(axis=0), rcond=None)[0]


def carry_sculpt(moves: Array, new: Object, rows: Array) -> Work[bool]:
    """`rows` has the old vertex that each new one is, or -1. Returns whether all of it was taken."""
    moved = moves.any(axis=1)
    if not moved.any() or moved.mean() > _MOST_SCULPTED:
        return not moved.any()
    carried, stamp, checksums = np.where(rows[:, None] >= 0, moves[rows], 0), Stamp.on(new), {}
    move_points(mesh_in(new), read_points(mesh_in(new)) + carried)
    for key in key_blocks(new):
        yield Progress("Keeping your sculpting", 0.0)
        write(key.points, "co", read(key.points, "co", 3) + carried)
        checksums[key.name] = key_checksum(key)
    replace(stamp, keys=checksums).put_on(new)
    return _are_all_taken(moved, rows)


def carry_paint(
    old: Object, weights: Weights, joints: list[str | None], new: Object, rows: Array
) -> Work[bool]:
    """As `carry_sculpt`. `joints` has the joint of each of the old groups, or None."""
    painted = weights.codes(joints, len(mesh_in(old).vertices)).astype(np.int32) != read_integers(
        mesh_in(old), FITTED_WEIGHTS
    )
    if not painted.any():
        return True
    used = np.unique(weights.groups[painted[weights.points]]).tolist()
    if any(joints[group] and joints[group] not in new.vertex_groups for group in used):
        return False
    points = np.flatnonzero(painted[rows] & (rows >= 0))
    numbers = points.tolist()
    for place, group in enumerate(new.vertex_groups):
        yield Progress("Keeping your weights", place / len(new.vertex_groups))
        group.remove(numbers)
        if group.name in joints:
            values = weights.of_group(joints.index(group.name), len(painted))[rows[points]]
            order = np.argsort(values, kind="stable")[np.count_nonzero(values == 0) :]
            add_weights(group, points[order], values[order])
    return _are_all_taken(painted, rows)


def _fitted_places(mesh: Any) -> Array:
    return read(mesh.attributes[FITTED_PLACE].data, "vector", 3)


def _are_all_taken(touched: Array, rows: Array) -> bool:
    return not np.delete(touched, rows[rows >= 0]).any()
