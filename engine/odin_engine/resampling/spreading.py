"""Points spread evenly along the restored surface."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.elimination import elimination_order
from odin_engine.resampling.patches import gather_columns, gather_rows, in_patches
from odin_engine.resampling.surfels import Surfels

DISC_RADIUS = 0.45
"""In neighbourhood radii: discs that just cover the surface."""
SEARCHES, STEPS_PER_SEARCH = 2, 8
"""A search for neighbours costs about as much as eight steps, in which points move under a spacing."""
STEP_SHARE = 0.3
"""Of each overlap. A point has several at once, and would overshoot at a half."""
REPULSION_RANGE = 1.1
"""Points push each other until they are this many spacings apart. More would drive them off edges."""


def scatter(surfels: Surfels, count: int, generator: torch.Generator) -> Float[Tensor, "count 3"]:
    """Points on the surfels' tangent discs, picked evenly from twice as many."""
    # A stray's radius is vast, and it must not take the surface's share of the points.
    radius = surfels.radius.clamp_max(4 * surfels.radius.median())
    # Summed on the CPU, because CUDA's sum differs from run to run.
    area = radius[:, 0].cpu().double().square().cumsum(0)
    parents = torch.searchsorted(area, (torch.arange(2 * count).double() + 0.5) * area[-1] / (2 * count))
    parents = parents.to(radius.device)
    area_share, turn = torch.rand(2, 2 * count, generator=generator).to(radius.device)
    on_disc = torch.view_as_real(torch.polar(DISC_RADIUS * area_share.sqrt(), 2 * math.pi * turn))
    candidates = (
        surfels.points[parents] + (on_disc[:, None] @ surfels.frames[parents, 1:])[:, 0] * radius[parents]
    )
    return candidates[elimination_order(candidates, count)[:count].sort().values]


def repel(points: Float[Tensor, "points 3"], normals: Float[Tensor, "points 3"]) -> Float[Tensor, "points 3"]:
    """The points after pushing each other apart within their tangent planes."""
    for _ in range(SEARCHES):
        distance, near = Neighbours(points).query(points, 9)
        near, normals = near.T[1:].contiguous().T, normals.T.contiguous().T
        spacing = REPULSION_RANGE * gather_rows(distance[:, 1:7].mean(1), near).mean(1, keepdim=True)
        for _ in range(STEPS_PER_SEARCH):
            points = _repulsion_step(points, normals, near, spacing)
    return points


def _repulsion_step(
    points: Tensor, normals: Tensor, near: Tensor, spacing: Tensor
) -> Float[Tensor, "points 3"]:
    columns = points.T.contiguous()

    def push(patch: slice) -> tuple[Tensor]:
        away, normal = columns[:, None, patch] - gather_columns(columns, near[patch]), normals[patch].T
        overlap = (spacing[patch, 0] * away.square().sum(0).clamp_min(1e-24).rsqrt() - 1).relu()
        step = STEP_SHARE * (overlap * away).sum(1)
        return ((columns[:, patch] + step - (step * normal).sum(0) * normal).T,)

    return in_patches(points, push)[0]
