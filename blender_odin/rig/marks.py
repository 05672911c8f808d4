"""Vertex groups on a scan that override the engine's guess of what belongs to the character."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from bpy.types import Context, Object

from ..answers import MarkArrays
from ..arrays import Array, read
from ..errors import UserError
from ..scene.groups import each_group
from ..scene.layers import read_integers, read_layers
from ..scene.meshes import mesh_in
from ..scene.pieces import Piece, pieces
from ..scene.stitching import SOURCE
from .members import rig_of
from .parts import Stamp
from .record import SHARED_JOINTS
from .scan_link import fitted_scan

SCENERY, NEVER_CUT, RIGID = "Scenery", "Never Cut", "Rigid"
_MARKED = 0.5
"""The least weight that counts."""
_NAME = re.compile(r"(?:odin_)?(scenery|never_cut|rigid_(\w+?))(?:_\d{3})?")


def is_mark(name: str) -> bool:
    return _parsed(name) is not None


def read_marks(context: Context, scan: list[Object]) -> MarkArrays:
    """For the points of `read_scan`. A point cloud has no groups, so attributes of those names count too."""
    counts = [piece.point_count for piece in pieces(context, scan)]
    scenery, uncut, rigid = np.zeros(sum(counts), bool), np.zeros(sum(counts), bool), np.full(sum(counts), -1)
    for piece, start in zip(pieces(context, scan), np.cumsum([0, *counts]), strict=False):
        for name, weights in _marks_on(piece):
            points, (kind, bone) = start + np.flatnonzero(weights >= _MARKED), _parsed(name).groups()
            if not bone:
                (scenery if kind == "scenery" else uncut)[points] = True
            elif bone in SHARED_JOINTS:
                rigid[points] = SHARED_JOINTS.index(bone)
            else:
                raise UserError(
                    f'The group "{name}" of "{piece.name}" names no bone that can carry it. '
                    f"Choose from {', '.join(SHARED_JOINTS)}."
                )
    if scenery.all():
        raise UserError(f'The whole scan is in the group "{SCENERY}", which leaves nothing to rig.')
    if not (scenery.any() or uncut.any() or rigid.max() >= 0):
        return {}
    return {"marked_scenery": scenery, "marked_uncut": uncut, "marked_rigid": rigid.astype(np.int16)}


def scan_vertices(context: Context, target: Object, points: Array) -> tuple[Object, Array]:
    """The scan's object and vertices that these stand for, if `target` was made from a scan."""
    rig, stamp = rig_of(target), Stamp.on(target)
    if rig is None:
        return target, points
    scan = fitted_scan(context, rig)
    names = [piece.name for piece in pieces(context, scan)][stamp.piece :] if stamp else []
    owner = next((each for each in scan if [each.name] == names[:1] and each.type == "MESH"), None)
    if owner is None or owner.library or len(mesh_in(owner).vertices) != stamp.scan_points:
        raise UserError(f'"{target.name}" does not have the vertices of a scan. Mark the scan itself.')
    source, places = read_integers(mesh_in(target), SOURCE)[points], read(mesh_in(owner).vertices, "co", 3)
    # By place, so as to take the twins at UV seams too.
    places = places.view("V12")[:, 0]
    return owner, np.flatnonzero(np.isin(places, places[source[source >= 0]]))


def mark(scan: Object, points: Array, group: str | None) -> None:
    """Put these vertices in one of the groups, or in none, and take them out of the others."""
    for other in [each for each in scan.vertex_groups if is_mark(each.name)]:
        other.remove(points.tolist())
    if group:
        groups = scan.vertex_groups
        (groups.get(group) or groups.new(name=group)).add(points.tolist(), 1.0, "REPLACE")


def _parsed(name: str) -> Any:
    return _NAME.fullmatch(re.sub(r"[\W_]+", "_", name.lower()).strip("_"))


def _marks_on(piece: Piece) -> Iterator[tuple[str, Array]]:
    # A script that clears the groups leaves them on the evaluated object.
    names = set(filter(is_mark, piece.evaluated.original.vertex_groups.keys()))
    groups = [group for group in piece.evaluated.vertex_groups if group.name in names]
    if groups and hasattr(piece.data, "vertices"):
        marked = {group.name: group.index for group in groups}
        yield from zip(marked, list(each_group(piece.evaluated, list(marked.values()))), strict=True)
    for layer in read_layers(piece.data, is_mark):
        if layer.domain == "POINT":
            yield layer.name, layer.values[:, 0]
