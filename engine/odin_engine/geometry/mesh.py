"""Normals, areas and edges of a triangle mesh."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.sums import binned

Faces = Int[Tensor, "faces 3"]


def _corners(vertices: Float[Tensor, "*batch verts 3"], faces: Faces) -> tuple[Tensor, ...]:
    # With the batch inside, each index copies one run of memory.
    rows = vertices.movedim(-2, 0).index_select(0, faces.flatten())
    return rows.unflatten(0, faces.shape).movedim(0, -2).unbind(0)


def _area_vectors(vertices: Float[Tensor, "*batch verts 3"], faces: Faces) -> Float[Tensor, "*batch faces 3"]:
    a, b, c = _corners(vertices, faces)
    return torch.linalg.cross(b - a, c - a) / 2


def _sum_at_corners(
    values: Float[Tensor, "*batch faces dims"], faces: Faces, count: int
) -> Float[Tensor, "*batch verts dims"]:
    return binned(values.repeat_interleave(3, -2), faces.flatten(), count)


def vertex_normals(
    vertices: Float[Tensor, "*batch verts 3"], faces: Faces
) -> Float[Tensor, "*batch verts 3"]:
    return normalize(_sum_at_corners(_area_vectors(vertices, faces), faces, vertices.shape[-2]), dim=-1)


def vertex_areas(vertices: Float[Tensor, "verts 3"], faces: Faces) -> Float[Tensor, " verts"]:
    thirds = _area_vectors(vertices, faces).norm(dim=-1, keepdim=True) / 3
    return _sum_at_corners(thirds, faces, len(vertices))[:, 0]


def triangulate(quads: Int[Tensor, "quads 4"]) -> Faces:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def mirror_partners(vertices: Float[Tensor, "verts 3"]) -> Int[Tensor, " verts"]:
    """For each vertex of a mesh that is symmetric in X, the vertex opposite."""
    return Neighbours(vertices).query(vertices * vertices.new_tensor([-1, 1, 1]))[1][:, 0]
