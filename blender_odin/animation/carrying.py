"""Carrying a rigged scan along with the body under it."""

import zlib
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from ..arrays import Array, read, transform
from .rest_shape import root_from, triangles_of

REMEMBERED = 8
"""Scans whose anchors are kept: more than a rig has pieces, at 24 MB for each million points."""
CELLS_ACROSS = 300
"""Blender finds a nearest place one call at a time, so points within about 6 mm share a search."""
_SLIVER = 3e-3
"""A triangle's width over its length."""
anchors: dict[int, tuple[Array, Array]] = {}
"""By a checksum of both surfaces. Finding them takes a moment, and a slider asks many times a second."""


def carried(scan: Object, body: Object, surface: Array, moves: Array) -> Array:
    """Each point of the scan moves as the nearest place on the body does."""
    mesh: Any = scan.data
    points = transform(root_from(scan), read(mesh.vertices, "co", 3))
    checksum = zlib.crc32(points.tobytes() + surface.tobytes())
    if checksum not in anchors:
        if len(anchors) >= REMEMBERED:
            anchors.clear()
        anchors[checksum] = _anchor(points, surface, triangles_of(body))
    corners, shares = anchors[checksum]
    return np.einsum("pc,pca->pa", shares, moves[corners])


def _anchor(points: Array, surface: Array, triangles: Array) -> tuple[Array, Array]:
    """The corners of a nearest triangle for each point, and their shares in the nearest place on it."""
    cells = ((points - points.min(axis=0)) * (CELLS_ACROSS / np.ptp(surface, axis=0).max())).astype(np.int64)
    _, first, cell_of = np.unique(cells @ [1, 2**21, 2**42], return_index=True, return_inverse=True)
    tree: Any = BVHTree.FromPolygons(surface.tolist(), triangles.tolist(), all_triangles=True)
    hits = np.array([(*hit[0][:], hit[2]) for hit in map(tree.find_nearest, points[first].tolist())])
    corners = triangles[hits[:, 3].astype(int)]
    origins = surface[corners[:, 0]]
    sides = surface[corners[:, 1:]] - origins[:, None]
    products = sides @ sides.swapaxes(1, 2)
    # Damped, so that a sliver of a triangle flings nothing.
    products += _SLIVER**2 * products.trace(0, 1, 2)[:, None, None] * np.eye(2) + 1e-30 * np.eye(2)
    to_shares = np.linalg.solve(products, sides).swapaxes(1, 2)
    # The rest of a cell lies beside that place in the triangle's plane, so the scan moves with no steps.
    places = points + (hits[:, :3] - origins - points[first])[cell_of]
    shares = np.einsum("pa,pac->pc", places, to_shares[cell_of])
    return corners[cell_of], np.column_stack([1 - shares.sum(axis=1), shares]).astype(np.float32)
