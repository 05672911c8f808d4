"""The detailed mesh's weights and shape keys, and their values under a light mesh's vertices.

They are looked up afresh because Blender's decimator extrapolates what it blends, and so makes spikes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from bpy.types import Mesh, Object
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ..arrays import Array, read, write
from ..rig.skin import Skin, Weights
from ..scene.meshes import mesh_in
from ..work import Work, complete

INFLUENCES = 4
BEHIND_M = 0.003
"""How much farther a vertex looks for its own side, where the nearest face is another finger's or thigh's."""
SHIFT = "odin_shift{}"


def add_shifts(mesh: Any, shifts: list[Array]) -> None:
    """A shape key travels to the second Blender as a vector on each vertex."""
    for key, moves in enumerate(shifts):
        write(mesh.attributes.new(SHIFT.format(key), "FLOAT_VECTOR", "POINT").data, "vector", moves)


@dataclass(frozen=True)
class Detail:
    points: Array
    triangles: Array
    skin: Skin
    shifts: Array  # (keys, points, 3)

    @classmethod
    def of(cls, pieces: list[Object], bones: list[str], keys: int) -> "Detail":
        meshes: list[Any] = [piece.data for piece in pieces]
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        triangles = [read(mesh.loop_triangles, "vertices", 3, np.int32) for mesh in meshes]
        shifts = [
            read(mesh.attributes[SHIFT.format(key)].data, "vector", 3)
            for key in range(keys)
            for mesh in meshes
        ]
        return cls(
            np.vstack([read(mesh.vertices, "co", 3) for mesh in meshes]),
            np.vstack([each + start for each, start in zip(triangles, starts, strict=False)]),
            Skin.joined([skin_of(piece, bones) for piece in pieces]),
            np.reshape(np.vstack(shifts) if keys else [], (keys, starts[-1], 3)),
        )

    @cached_property
    def _tree(self) -> Any:
        return BVHTree.FromPolygons(self.points.tolist(), self.triangles.tolist(), all_triangles=True)

    def under(self, light: Mesh) -> tuple[Skin, Array]:
        """The skin and the shifts at the nearest spots."""
        points, normals = read(light.vertices, "co", 3), read(light.vertex_normals, "vector", 3)
        spots, _, faces, _ = zip(*map(self._nearest, map(Vector, points), map(Vector, normals)), strict=True)
        corners = self.triangles[list(faces)]
        arms = self.points[corners] - np.array(spots)[:, None]
        areas = np.linalg.norm(np.cross(np.roll(arms, 1, axis=1), np.roll(arms, 2, axis=1)), axis=2) + 1e-20
        shares = areas / areas.sum(axis=1, keepdims=True)
        weights = np.zeros((len(points), self.skin.joints.max() + 1))
        rows = np.arange(len(points))[:, None, None]
        np.add.at(weights, (rows, self.skin.joints[corners]), shares[..., None] * self.skin.weights[corners])
        shifts = np.einsum("nc,kncd->knd", shares, self.shifts[:, corners])
        vertices, joints = np.nonzero(weights)
        return _strongest(vertices, joints, weights[vertices, joints], len(points)), shifts

    def _nearest(self, point: Vector, normal: Vector) -> Any:
        hit = self._tree.find_nearest(point)
        if hit[1].dot(normal) > 0:
            return hit
        near = self._tree.find_nearest_range(point, hit[3] + BEHIND_M)
        return min((each for each in near if each[1].dot(normal) > 0), key=lambda each: each[3], default=hit)


def skin_of(piece: Object, bones: list[str]) -> Skin:
    return complete(read_skin(piece, bones))


def read_skin(piece: Object, bones: list[str]) -> Work[Skin]:
    found = yield from Weights.read(piece)
    names = [group.name for group in piece.vertex_groups]
    joints = np.array([bones.index(name) if name in bones else -1 for name in names], int)[found.groups]
    own = joints >= 0
    return _strongest(found.points[own], joints[own], found.values[own], len(mesh_in(piece).vertices))


def _strongest(points: Array, joints: Array, values: Array, count: int) -> Skin:
    """From a list of weights. A point that has none goes with the pelvis."""
    order = np.lexsort((-values, points))
    ranks = np.arange(len(order)) - np.searchsorted(points[order], points[order])
    kept, slots = order[ranks < INFLUENCES], ranks[ranks < INFLUENCES]
    bones, weights = np.zeros((count, INFLUENCES), int), np.zeros((count, INFLUENCES))
    bones[points[kept], slots], weights[points[kept], slots] = joints[kept], values[kept]
    weights[weights.sum(axis=1) == 0, 0] = 1
    return Skin(bones, weights / weights.sum(axis=1, keepdims=True)).rounded()
