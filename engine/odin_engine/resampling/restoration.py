"""The surface that reverse diffusion restores from a noisy or sparse cloud."""

from collections import deque
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.progress import Progress
from odin_engine.resampling.neighbourhoods import cloud_thickness, neighbourhood_graph, relative_thickness
from odin_engine.resampling.network import Resampler
from odin_engine.resampling.surfels import Surfels

MOST_SURFELS = 5_000_000
"""They take about 1.5 kB each."""
FEWEST_WHEN_SKIPPING = 8000
"""Points. Fewer would lose a person's fingers and face, and these take only a second."""
MOST_RELATIVE_THICKNESS = 0.78
"""That of noise of about 2.3 point spacings, the most that the network was trained on."""
INPUTS_PER_OUTPUT = 16
"""When thinning. More would show detail that so few output points cannot hold."""
PROJECTED_AT_ONCE = 200_000
"""Points. It bounds the memory of upsampling, and the time between reports."""
LANDING_RADIUS = 0.6
"""In neighbourhood radii. A surfel's tangent plane is not trusted further out."""


@dataclass(frozen=True)
class RestoredSurface:
    network: Resampler
    surfels: Surfels
    noise: Float[Tensor, "surfels 1"]

    def project(
        self, points: Float[Tensor, "points 3"], report: Progress
    ) -> tuple[Float[Tensor, "points 3"], Float[Tensor, "points 3"]]:
        """Points from close by moved onto the surface, and its normals there."""
        moved, normals = torch.empty_like(points), torch.empty_like(points)
        for start in range(0, len(points), PROJECTED_AT_ONCE):
            report("Placing points", start / len(points))
            batch = slice(start, start + PROJECTED_AT_ONCE)
            placed = self.network.project(points[batch], self.surfels)
            moved[batch], normals[batch] = placed.points, placed.normals
        return moved, normals

    def landing_places(self, points: Float[Tensor, "points 3"]) -> tuple[Float[Tensor, "points 3"], Tensor]:
        """Where the input cloud's points lie on the surface, and the surfel of each.

        If batch were skipped, each is dropped onto the tangent disc of the nearest surfel.
        """
        if len(points) == len(self.surfels.points):
            return self.surfels.points, torch.arange(len(points), device=points.device)
        nearest = Neighbours(self.surfels.points).query(points)[1][:, 0]
        centres, tangents = self.surfels.points[nearest], self.surfels.frames[nearest, 1:]
        along = (tangents @ (points - centres)[..., None]).mT
        along = along * (
            LANDING_RADIUS * self.surfels.radius[nearest, None] / along.norm(dim=2, keepdim=True)
        ).clamp_max(1)
        return centres + (along @ tangents)[:, 0], nearest


def restore_surface(
    network: Resampler, points: Float[Tensor, "points 3"], wanted: int, report: Progress
) -> RestoredSurface:
    """From distinct points in curve order, of which it skips batch if they are far more than `wanted`.

    It also skips points while the noise spans too many of them: that brings the noise within radius.
    """
    stride = max(1, len(points) // max(INPUTS_PER_OUTPUT * wanted, FEWEST_WHEN_SKIPPING))
    thickness = cloud_thickness(points[::stride])
    while (
        relative_thickness(thickness) > MOST_RELATIVE_THICKNESS
        and len(points) >= 2 * stride * FEWEST_WHEN_SKIPPING
    ):
        stride *= 2
        thickness = cloud_thickness(points[::stride])
    kept = points[::stride].contiguous()
    if len(kept) > MOST_SURFELS:
        count = MOST_SURFELS // (2 * INPUTS_PER_OUTPUT)
        raise OdinError(
            f"A cloud of more than {MOST_SURFELS:,} points must be cut up, or thinned to {count:,}."
        )
    (surfels,) = deque(network(neighbourhood_graph(kept, thickness), report), maxlen=1)
    return RestoredSurface(network, surfels, network.noise(surfels))
