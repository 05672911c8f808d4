"""The true surfaces that the resampler learns from, each as a dense cloud with normals."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.resampling.elimination import elimination_order
from odin_engine.training.resampler.solids import Solid, random_solid

DENSE = 64_000
FEWEST, MOST = 700, 10_000


@dataclass(frozen=True)
class Shape:
    points: Float[Tensor, "dense 3"]
    normals: Float[Tensor, "dense 3"]
    even: Float[Tensor, "most 3"]
    """Points of the surface, of which the first FEWEST or any more are evenly spread."""
    area: float


def shape_of(points: Float[Tensor, "dense 3"], normals: Float[Tensor, "dense 3"]) -> Shape:
    """From samples in random order."""
    pool = points[: 2 * MOST]
    even = pool[elimination_order(pool, FEWEST)[:MOST]]
    # A disc that reaches a point's twelfth neighbour holds twelve points' worth of area.
    radius = Neighbours(even).query(even[:500], 13)[0][:, -1]
    return Shape(points, normals, even, float(radius.square().mean()) * np.pi / 12 * MOST)


def gaussian(rng: Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def settle(solid: Solid, points: Float[Tensor, "points 3"], steps: int) -> tuple[Tensor, Tensor]:
    """Those points that Newton's method brings to the surface, and their normals."""
    for _ in range(steps):
        at = points.T.contiguous().requires_grad_()
        with torch.enable_grad():
            value = solid(at)
            gradient = torch.autograd.grad(value.sum(), at)[0]
        step = (gradient * value.detach() / gradient.square().sum(0).clamp_min(0.01)).T
        points = points - step
    arrived = (step.norm(dim=1) < 1e-3) & (value.abs() < 2e-3)
    return points[arrived], normalize(gradient.T[arrived], dim=1)


def generated_shape(rng: Generator) -> Shape:
    """A random solid, sampled by scattering points near its surface and letting them multiply along it."""
    solid = random_solid(rng)
    points = torch.from_numpy(rng.uniform(-1.2, 1.2, (60_000, 3))).float()
    points, normals = settle(solid, points[solid(points.T.contiguous()).abs() < 0.06], 4)
    if len(points) < 500:
        return generated_shape(rng)
    for count, stride in ((12_000, 0.03), (DENSE, 0.015)):
        parents = elimination_order(points, len(points) // 2)[: len(points) // 2]
        parents = parents[rng.integers(len(parents), size=count)]
        along = torch.linalg.cross(normals[parents], stride * gaussian(rng, count, 3))
        points, normals = settle(solid, points[parents] + along, 2)
    return shape_of(points, normals)


def mesh_shape(
    vertices: Float[np.ndarray, "verts 3"], faces: Int[np.ndarray, "faces 3"], rng: Generator
) -> Shape:
    corners = ((vertices - vertices.mean(0)) / np.ptp(vertices, axis=0).max())[faces]
    normals = face_normals(corners)
    picked = pick_by_weight(np.linalg.norm(normals, axis=1), DENSE, rng)
    points = torch.from_numpy(points_in(corners[picked], rng)).float()
    return shape_of(points, normalize(torch.from_numpy(normals[picked]), dim=1, eps=1e-30).float())
