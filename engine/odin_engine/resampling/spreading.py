"""Points spread evenly along the restored surface."""

import math

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.patches import in_patches, rows
from odin_engine.resampling.surfels import Surfels
from odin_engine.resampling.thinning import evenness_order

DISC_RADIUS = 0.45
"""As a share of the reach: discs that just cover the surface."""
ROUNDS, PUSHES, PUSH_SHARE = 2, 8, 0.3
ELBOW_ROOM = 1.1
"""Points push each other until they are this many spacings apart. More would drive them off edges."""


def scatter(surfels: Surfels, count: int, generator: torch.Generator) -> Float[Tensor, "count 3"]:
    """Points on the surfels' tangent discs, picked evenly from twice as many."""
    # A stray's reach is vast, and it must not take the surface's share of the points.
    reach = surfels.reach.clamp_max(4 * surfels.reach.median())
    # Summed on the CPU, because CUDA's sum differs from run to run.
    area = reach[:, 0].cpu().double().square().cumsum(0)
    parents = torch.searchsorted(area, (torch.arange(2 * count).double() + 0.5) * area[-1] / (2 * count))
    parents = parents.to(reach.device)
    radius, turn = torch.rand(2, 2 * count, generator=generator).to(reach.device)
    on_disc = torch.view_as_real(torch.polar(DISC_RADIUS * radius.sqrt(), 2 * math.pi * turn))
    candidates = (
        surfels.points[parents] + (on_disc[:, None] @ surfels.frames[parents, 1:])[:, 0] * reach[parents]
    )
    return candidates[evenness_order(candidates, count)[:count].sort().values]


def relax(points: Float[Tensor, "points 3"], normals: Float[Tensor, "points 3"]) -> Float[Tensor, "points 3"]:
    """The points after pushing each other apart within their tangent planes."""
    for _ in range(ROUNDS):
        distance, near = Neighbours(points).query(points, 9)
        near = near[:, 1:].contiguous()
        room = ELBOW_ROOM * rows(distance[:, 1:7].mean(1), near).mean(1, keepdim=True)
        for _ in range(PUSHES):
            points = pushed(points, normals, near, room)
    return points


def pushed(points: Tensor, normals: Tensor, near: Tensor, room: Tensor) -> Float[Tensor, "points 3"]:
    def push(patch: slice) -> tuple[Tensor]:
        away = points[patch, None] - rows(points, near[patch])
        overlap = (room[patch] / away.norm(dim=2).clamp_min(1e-12) - 1).relu()
        step = PUSH_SHARE * (overlap[:, None] @ away)[:, 0]
        return (points[patch] + step - normals[patch] * (step * normals[patch]).sum(1, keepdim=True),)

    return in_patches(points, push)[0]
