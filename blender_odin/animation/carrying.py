"""Carrying a rigged scan along with the body under it."""

import zlib
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from ..arrays import Array, read, transform
from .surface import root_from, triangles_of

REMEMBERED = 8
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
        anchors[checksum] = anchor(points, surface, triangles_of(body))
    corners, shares = anchors[checksum]
    return np.einsum("pc,pca->pa", shares, moves[corners])


def anchor(points: Array, surface: Array, triangles: Array) -> tuple[Array, Array]:
    """The corners of each point's nearest triangle, and their shares in the nearest place on it."""
    tree: Any = BVHTree.FromPolygons(surface.tolist(), triangles.tolist(), all_triangles=True)
    hits = np.array([(*hit[0], hit[2]) for hit in map(tree.find_nearest, points.tolist())]).reshape(-1, 4)
    corners = triangles[hits[:, 3].astype(int)]
    spokes = surface[corners] - hits[:, None, :3]
    areas = np.linalg.norm(np.cross(np.roll(spokes, 1, axis=1), np.roll(spokes, 2, axis=1)), axis=2) + 1e-20
    return corners, (areas / areas.sum(axis=1, keepdims=True)).astype(np.float32)
