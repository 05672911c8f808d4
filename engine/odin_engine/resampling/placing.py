"""Where on the restored surface the new points go. Each function returns points and normals."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.progress import Progress, within
from odin_engine.resampling.spreading import relax, scatter
from odin_engine.resampling.surface import Surface
from odin_engine.resampling.thinning import evenness_order

Placed = tuple[Float[Tensor, "points 3"], Float[Tensor, "points 3"]]

# As shares of the reach: below the first noise a point does not slide, and from the second it spreads freely.
CLEAN, NOISY = 0.04, 0.12


def denoised(surface: Surface, poor: Float[Tensor, "points 3"], report: Progress) -> Placed:
    """One point for each of the poor cloud's. Noise bunches points along the surface too, so they spread."""
    points, owners = surface.settled(poor)
    noise = (surface.noise / surface.surfels.reach)[owners]
    freedom = ((noise - CLEAN) / (NOISY - CLEAN)).clamp(0, 1)
    spread = points.lerp(relax(points, surface.surfels.normals[owners]), freedom)
    return surface.project(spread, report)


def thinned(surface: Surface, count: int) -> Placed:
    kept = evenness_order(surface.surfels.points, count)[:count].sort().values
    return surface.surfels.points[kept], surface.surfels.normals[kept]


def upsampled(surface: Surface, count: int, seed: int, report: Progress) -> Placed:
    points = scatter(surface.surfels, count, torch.Generator().manual_seed(seed))
    points, normals = surface.project(points, within(report, 0.2, 0.55))
    return surface.project(relax(points, normals), within(report, 0.65, 1))
