"""The objects of a scan as one set of arrays in world space."""

import zlib

import numpy as np
from bpy.types import Context, Object

from ..arrays import Array, Arrays
from ..errors import UserError
from .colours import has_colours, shown_colours
from .pieces import pieces
from .splats import read_splats


def read_scan(context: Context, objects: list[Object], with_colours: bool = False) -> Arrays:
    """`points`, `faces`, and linear `colours` if they are wanted and any piece is painted or textured."""
    points: list[Array] = []
    faces = []
    for piece in pieces(context, objects):
        faces.append(piece.triangles() + sum(map(len, points)))
        points.append(piece.points())
    if not points:
        raise UserError("The selection has no points. Select a mesh or a point cloud.")
    scan = {"points": np.concatenate(points), "faces": np.concatenate(faces)}
    if with_colours and any(map(has_colours, pieces(context, objects))):
        scan["colours"] = np.concatenate([shown_colours(piece) for piece in pieces(context, objects)])
    return scan


def read_splat_sizes(context: Context, objects: list[Object]) -> Arrays:
    """If the scan is all splats, what tells the engine how much each one counts."""
    splats = [read_splats(piece.data, terms=1) for piece in pieces(context, objects)]
    if not (splats and all(splats)):
        return {}
    return {key: np.concatenate([each[key] for each in splats]) for key in splats[0]}


def signature(context: Context, objects: list[Object]) -> str:
    """A checksum that changes when the scan is moved or edited."""
    checksum = 0
    for piece in pieces(context, objects):
        for values in (piece.world_from_local, piece.local_points()):
            checksum = zlib.crc32(values.tobytes(), checksum)
    return f"{checksum:08x}-{corner_count(context, objects)}"


def corner_count(context: Context, objects: list[Object]) -> int:
    return sum(len(piece.data.loops) for piece in pieces(context, objects) if piece.has_faces)
