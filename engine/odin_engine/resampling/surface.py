"""The surface that reverse diffusion restores from a poor cloud."""

from collections import deque
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.progress import Progress
from odin_engine.resampling.cloud import cloud_thickness, describe, fuzziness
from odin_engine.resampling.network import Resampler
from odin_engine.resampling.surfels import Surfels

MOST_SURFELS = 5_000_000
FEWEST_WHEN_SKIPPING = 8000
# Noise of about 2.3 point spacings, the most that the network was trained on.
FUZZIEST = 0.78
SEEN_PER_POINT_MADE = 16
PROJECTED_AT_ONCE = 200_000


@dataclass(frozen=True)
class Surface:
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
            some = slice(start, start + PROJECTED_AT_ONCE)
            placed = self.network.project(points[some], self.surfels)
            moved[some], normals[some] = placed.points, placed.normals
        return moved, normals

    def settled(self, points: Float[Tensor, "points 3"]) -> tuple[Float[Tensor, "points 3"], Tensor]:
        """Where the poor cloud's points lie on the surface, and the surfel of each.

        If some were skipped, each is dropped onto the tangent disc of the nearest surfel.
        """
        if len(points) == len(self.surfels.points):
            return self.surfels.points, torch.arange(len(points), device=points.device)
        nearest = Neighbours(self.surfels.points).query(points)[1][:, 0]
        centres, tangents = self.surfels.points[nearest], self.surfels.frames[nearest, 1:]
        along = (tangents @ (points - centres)[..., None]).mT
        along = along * (0.6 * self.surfels.reach[nearest, None] / along.norm(dim=2, keepdim=True)).clamp_max(
            1
        )
        return centres + (along @ tangents)[:, 0], nearest


def restore(network: Resampler, points: Float[Tensor, "points 3"], wanted: int, report: Progress) -> Surface:
    """From distinct points in curve order, of which it skips some if they are far more than `wanted`.

    It also skips points while the noise spans too many of them: that brings the noise within reach.
    """
    stride = max(1, len(points) // max(SEEN_PER_POINT_MADE * wanted, FEWEST_WHEN_SKIPPING))
    thickness = cloud_thickness(points[::stride])
    while fuzziness(thickness) > FUZZIEST and len(points) >= 2 * stride * FEWEST_WHEN_SKIPPING:
        stride *= 2
        thickness = cloud_thickness(points[::stride])
    seen = points[::stride].contiguous()
    if len(seen) > MOST_SURFELS:
        count = MOST_SURFELS // (2 * SEEN_PER_POINT_MADE)
        raise OdinError(
            f"A cloud of more than {MOST_SURFELS:,} points must be cut up, or thinned to {count:,}."
        )
    (surfels,) = deque(network(describe(seen, thickness), report), maxlen=1)
    return Surface(network, surfels, network.noise(surfels))
