"""Polygons of any size as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from bpy.types import Mesh

from ..arrays import Array, read
from .layers import read_integers


@dataclass(frozen=True)
class Polygons:
    vertices: Array
    """For each corner, polygon after polygon."""
    sizes: Array

    @classmethod
    def of(cls, mesh: Mesh) -> "Polygons":
        vertices = read_integers(mesh, ".corner_vert")
        starts = read(mesh.polygons, "loop_start", 1, np.int32)[:, 0]
        return cls(vertices, np.diff(starts, append=np.int32(len(vertices))))

    @classmethod
    def padded(cls, faces: Array) -> "Polygons":
        """Faces with fewer corners than the rest are padded with -1."""
        return cls(faces[faces >= 0], (faces >= 0).sum(axis=1))

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.sizes, dtype=np.int32) - self.sizes

    @cached_property
    def next_corners(self) -> Array:
        following = np.arange(1, len(self.vertices) + 1, dtype=np.int32)
        following[self.starts + self.sizes - 1] = self.starts
        return following

    def polygon_of(self, corners: Array) -> Array:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)[corners]

    def reversed_corners(self) -> Array:
        """The order that turns every polygon over."""
        return np.repeat(2 * self.starts + self.sizes - 1, self.sizes) - np.arange(len(self.vertices))


NO_POLYGONS = Polygons(np.empty(0, np.int32), np.empty(0, np.int32))


def corner_of_vertices(triangles: Array, count: int) -> Array:
    """For each vertex, one of its places in `triangles.ravel()`. A loose vertex gets the first place."""
    places = np.zeros(count, np.int32)
    places[triangles.ravel()] = np.arange(triangles.size, dtype=np.int32)
    return places


def turned_to(triangle_corners: Array, places: Array) -> Array:
    """(places, 3): the corners of the triangle at each place in the ravelled array, from that place on."""
    return triangle_corners[places[:, None] // 3, (places[:, None] + np.arange(3)) % 3]
