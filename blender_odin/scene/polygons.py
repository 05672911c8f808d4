"""Polygons of any size as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from bpy.types import Mesh

from ..arrays import Array, read
from ..work import Progress, Work
from .layers import read_integers

_EDGE_ROUNDS = 6
"""A vertex of a scan has about three edges to later ones. The few that have more than this are sorted."""


@dataclass(frozen=True)
class Polygons:
    vertices: Array
    """For each corner, polygon after polygon."""
    sizes: Array
    edges: tuple[Array, Array] | None = None
    """Their two vertices, and the one from each corner to the next. Otherwise Blender finds them."""

    @classmethod
    def of(cls, mesh: Mesh) -> "Polygons":
        vertices = read_integers(mesh, ".corner_vert")
        starts = read(mesh.polygons, "loop_start", 1, np.int32)[:, 0]
        return cls(vertices, np.diff(starts, append=np.int32(len(vertices))))

    @classmethod
    def padded(cls, faces: Array) -> "Polygons":
        """Faces with fewer corners than the rest are padded with -1."""
        if faces.min(initial=0) >= 0:
            return cls(faces.ravel(), np.full(len(faces), faces.shape[1], np.int32))
        return cls(faces[faces >= 0], (faces >= 0).sum(axis=1))

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes, dtype=np.int32) - self.sizes

    @cached_property
    def next_corners(self) -> Array:
        following = np.arange(1, len(self.vertices) + 1, dtype=np.int32)
        following[self.starts + self.sizes - 1] = self.starts
        return following

    def with_edges(self) -> Work["Polygons"]:
        """Blender's own search is one call, which takes over half a second for a million vertices."""
        yield Progress("Finding the edges", 0.0)
        starts = self.vertices.astype(np.int32, copy=False)
        ends = starts.take(self.next_corners)
        yield Progress("Finding the edges", 0.0)
        low, high = np.minimum(starts, ends), np.maximum(starts, ends)
        if (low == high).any():
            return self
        left = np.arange(len(low), dtype=np.int32)
        first, claims = left.copy(), np.empty(starts.max(initial=0) + 1, np.int32)
        # In each round, every vertex settles one of the edges that lead up from it.
        for turn in range(_EDGE_ROUNDS):
            yield Progress("Finding the edges", turn / _EDGE_ROUNDS)
            own_low = low.take(left)
            claims[own_low] = left
            first[left] = claimed = claims.take(own_low)
            yield Progress("Finding the edges", turn / _EDGE_ROUNDS)
            left = left[high.take(claimed) != high.take(left)]
        _, heads, group = np.unique(low[left].astype(np.int64) * len(claims) + high[left], True, True)
        first[left] = left[heads[group]]
        yield Progress("Finding the edges", 1.0)
        is_first = first == np.arange(len(first), dtype=np.int32)
        corner_edges = (np.cumsum(is_first, dtype=np.int32) - 1).take(first)
        heads = np.flatnonzero(is_first)
        yield Progress("Building the mesh", 0.0)
        return replace(self, edges=(np.column_stack([low.take(heads), high.take(heads)]), corner_edges))

    def polygon_of(self, corners: Array) -> Array:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)[corners]

    def reversed_corners(self, turned: Array) -> Array:
        """The order that turns over the polygons of these corners."""
        corners = np.arange(len(self.vertices))
        return np.where(turned, np.repeat(2 * self.starts + self.sizes - 1, self.sizes) - corners, corners)


NO_POLYGONS = Polygons(np.empty(0, np.int32), np.empty(0, np.int32))


def corner_of_vertices(triangles: Array, count: int) -> Array:
    """For each vertex, one of its places in `triangles.ravel()`. A loose vertex gets the first place."""
    places = np.zeros(count, np.int32)
    places[triangles.ravel()] = np.arange(triangles.size, dtype=np.int32)
    return places


def turned_to(triangle_corners: Array, places: Array) -> Array:
    """(places, 3): the corners of the triangle at each place in the ravelled array, from that place on."""
    return triangle_corners[places[:, None] // 3, (places[:, None] + np.arange(3)) % 3]
