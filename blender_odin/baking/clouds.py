"""Point clouds and splats as plain coloured points, in metres."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Mesh
from mathutils.kdtree import KDTree

from ..arrays import Array, read, transform
from ..errors import UserError
from ..scene.colours import srgb_from_linear
from ..scene.splats import has_splats
from ..work import Work, at_once
from .splat_views import Gaussians, seen_points

MOST_IN_TREE = 500_000
BLENDED, BLUR_M = 6, 0.002
SHOWING_CELL_M = 0.012
"""A splat that is a cell or two from all that cameras see is hidden."""


@dataclass(frozen=True)
class Cloud:
    points: Array
    colours: Array | None
    """sRGB."""
    sources: Array
    """The vertex that each point stands for, counted through all the pieces."""
    splats: Gaussians | None = None
    """Those that show, if it was made of splats."""

    @cached_property
    def _tree(self) -> Any:
        chosen = range(0, len(self.points), 1 + len(self.points) // MOST_IN_TREE)
        tree = KDTree(len(chosen))
        for index, point in zip(chosen, self.points[:: chosen.step].tolist(), strict=True):
            tree.insert(point, index)
        tree.balance()
        return tree

    def distances(self, places: Array) -> Array:
        return np.array([self._tree.find(place)[2] for place in places.tolist()])

    def colours_at(self, places: Array) -> Array:
        if self.colours is None:
            raise UserError("The point cloud has no colours to bake.")
        found = (
            each for place in places.tolist() for hit in self._tree.find_n(place, BLENDED) for each in hit[1:]
        )
        nearest, gaps = np.fromiter(found, float).reshape(len(places), -1, 2).transpose(2, 0, 1)
        shares = 1 / (gaps**2 + BLUR_M**2) ** 2
        return np.einsum(
            "nk,nkc->nc", shares / shares.sum(axis=1, keepdims=True), self.colours[nearest.astype(int)]
        )


@dataclass(frozen=True)
class Scanned:
    """How the points of a rigged cloud lay in the scan."""

    points: Array
    turns: Array
    """(points, 3, 3), from rest."""


def read_cloud(pieces: list[tuple[Mesh, Array]], scanned: Scanned | None = None) -> Work[Cloud]:
    """Each piece is a mesh of vertices, with its matrix into metres. They are read at once."""
    layers = [layers.active_color or layers[0] for mesh, _ in pieces if (layers := mesh.color_attributes)]
    colours = [srgb_from_linear(_linear_colours(layer)) for layer in layers if len(layers) == len(pieces)]
    if colours and all(has_splats(mesh) for mesh, _ in pieces):
        parts = [vars(Gaussians.of(*piece, own)).values() for piece, own in zip(pieces, colours, strict=True)]
        return _seen_cloud(Gaussians(*map(np.concatenate, zip(*parts, strict=True))), scanned)
    points = np.vstack([transform(matrix, read(mesh.vertices, "co", 3)) for mesh, matrix in pieces])
    return at_once(Cloud(points, np.vstack(colours) if colours else None, np.arange(len(points))))


def _linear_colours(layer: Any) -> Array:
    return read(layer.data, "color", 4)[:, :3].clip(0, 1)


def _seen_cloud(splats: Gaussians, scanned: Scanned | None) -> Work[Cloud]:
    """Seen as they were scanned. Splats that lay hidden, as in an armpit, were never made to look right."""
    shown = replace(splats, centres=scanned.points, axes=scanned.turns @ splats.axes) if scanned else splats
    points, colours, owners = yield from seen_points(shown)
    showing = _near(shown.centres, points)
    if scanned:
        steps = np.linalg.solve(scanned.turns[owners], (points - shown.centres[owners])[..., None])
        points = splats.centres[owners] + steps[..., 0]
    return Cloud(points, colours, owners, splats.rows(showing))


def _near(places: Array, points: Array) -> Array:
    """Which places are in a cell that has a point, or beside one."""
    strides = np.array([1, 2**20, 2**40])
    cells, taken = (np.floor(each / SHOWING_CELL_M).astype(np.int64) @ strides for each in (places, points))
    return np.isin(cells, np.unique(taken)[:, None] + (np.indices((3, 3, 3)).reshape(3, -1).T - 1) @ strides)
