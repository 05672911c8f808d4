"""Point clouds and splats as plain coloured points, in metres."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Cloud:
    points: Array
    colours: Array | None
    """sRGB."""
    sources: Array
    """The vertex that each point stands for, counted through all the pieces."""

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


def read_cloud(pieces: list[tuple[Mesh, Array]]) -> Work[Cloud]:
    """Each piece is a mesh of vertices, with its matrix into metres. They are read at once."""
    layers = [layers.active_color or layers[0] for mesh, _ in pieces if (layers := mesh.color_attributes)]
    colours = None
    if len(layers) == len(pieces):
        colours = srgb_from_linear(np.vstack([_linear_colours(layer) for layer in layers]))
    if colours is not None and all(has_splats(mesh) for mesh, _ in pieces):
        parts = [vars(Gaussians.of(*piece)).values() for piece in pieces]
        return _seen_cloud(Gaussians(*map(np.concatenate, zip(*parts, strict=True))), colours)
    points = np.vstack([transform(matrix, read(mesh.vertices, "co", 3)) for mesh, matrix in pieces])
    return at_once(Cloud(points, colours, np.arange(len(points))))


def _linear_colours(layer: Any) -> Array:
    return read(layer.data, "color", 4)[:, :3].clip(0, 1)


def _seen_cloud(splats: Gaussians, colours: Array) -> Work[Cloud]:
    return Cloud(*(yield from seen_points(splats, colours)))
