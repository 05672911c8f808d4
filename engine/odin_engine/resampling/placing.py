"""Where on the restored surface the new points go. Each function returns points and normals."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.progress import Progress, within
from odin_engine.resampling.elimination import elimination_order
from odin_engine.resampling.restoration import RestoredSurface
from odin_engine.resampling.spreading import repel, scatter

Placed = tuple[Float[Tensor, "points 3"], Float[Tensor, "points 3"]]

LEAST_SLIDING_NOISE, FREE_SLIDING_NOISE = 0.04, 0.12
"""In neighbourhood radii. Below the first, a clean cloud stays put; from the second, points spread freely."""


def denoised(surface: RestoredSurface, noisy: Float[Tensor, "points 3"], report: Progress) -> Placed:
    """One for each input point. Noise bunches points along the surface too, so they spread."""
    points, owners = surface.landing_places(noisy)
    noise = (surface.noise / surface.surfels.radius)[owners]
    freedom = ((noise - LEAST_SLIDING_NOISE) / (FREE_SLIDING_NOISE - LEAST_SLIDING_NOISE)).clamp(0, 1)
    spread = points.lerp(repel(points, surface.surfels.normals[owners]), freedom)
    return surface.project(spread, report)


def thinned(surface: RestoredSurface, count: int) -> Placed:
    kept = elimination_order(surface.surfels.points, count)[:count].sort().values
    return surface.surfels.points[kept], surface.surfels.normals[kept]


def upsampled(surface: RestoredSurface, count: int, seed: int, report: Progress) -> Placed:
    points = scatter(surface.surfels, count, torch.Generator().manual_seed(seed))
    points, normals = surface.project(points, within(report, 0.2, 0.55))
    return surface.project(repel(points, normals), within(report, 0.65, 1))
