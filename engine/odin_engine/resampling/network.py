"""The resampler: heat diffusion forwards, and a point transformer back to the surface."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import normalize

from odin_engine.progress import Progress, silent, within
from odin_engine.resampling.attention import WIDTH, PointAttention
from odin_engine.resampling.heat import HeatDiffusion
from odin_engine.resampling.neighbourhoods import DESCRIPTORS, CloudGraph
from odin_engine.resampling.patches import in_patches
from odin_engine.resampling.surfels import (
    FRAME_STRIDE,
    Surfels,
    nearest_sources,
    principal_frames,
    turn_frames,
)

STRIDES = ((1, 4, 12), (1, 4), (1, 4, 12), (4, 1))
"""For each reverse step, how sparse the neighbours of each of its blocks are."""
FREE_OUTPUT_SCALE = 0.3
"""Radii, or slope, for a unit of a head's output: about the largest move that one step needs."""


class ReverseStep(nn.Module):
    """Moves points one step towards the surface, and turns their normals."""

    def __init__(self, strides: tuple[int, ...]) -> None:
        super().__init__()
        # Embeds the way from a point back to its observation.
        self.sighting = nn.Linear(6, WIDTH)
        self.strides = strides
        self.blocks = nn.ModuleList(PointAttention(stride) for stride in strides)
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, 7 + 4 * len(strides))
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self,
        surfels: Surfels,
        sources: Surfels | None = None,
        report: Progress = silent,
        found: dict[int, Tensor] | None = None,
    ) -> Surfels:
        """Without `sources`, the points attend to each other. `found` has neighbours known, by stride."""
        residual = (surfels.frames @ (surfels.observed - surfels.points)[..., None])[..., 0] / surfels.radius
        code = torch.cat([residual, torch.tanh(6 * residual)], 1)
        surfels = replace(surfels, features=self.sighting(code).add_(surfels.features))
        # Points move only between steps. Keeping neighbours longer would add up to 2.5% of error.
        nearest = dict(found or {})
        for stride in set(self.strides) - nearest.keys():
            nearest[stride] = nearest_sources(surfels.points, (sources or surfels).points, stride)
        fits = []
        for done, (block, stride) in enumerate(zip(self.blocks, self.strides, strict=True)):
            report("Restoring the surface", done / len(self.blocks))
            features, planes = block(surfels, sources or surfels, nearest[stride])
            surfels = replace(surfels, features=features)
            fits.append(planes)

        def move(patch: slice) -> tuple[Tensor, Tensor]:
            own, planes = surfels[patch], torch.cat([fit[patch] for fit in fits], 2)
            output = self.head(self.norm(own.features))
            shift, tilt, size, trust, gates = output.split([3, 2, 1, 1, 2 * planes.shape[2]], 1)
            height_gates, slope_gates = (gates / 2 + 1 / planes.shape[2]).chunk(2, 1)
            height = (planes[:, 0] * height_gates).sum(1, keepdim=True)
            slopes = (planes[:, 1:] * slope_gates[:, None]).sum(2) + FREE_OUTPUT_SCALE * tilt
            shift = FREE_OUTPUT_SCALE * torch.sigmoid(size) * shift + nn.functional.pad(height, (0, 2))
            # Full trust puts a point back exactly where it was observed, so a clean cloud is left alone.
            if sources is None:
                shift = torch.lerp(shift, residual[patch], torch.sigmoid(3 * trust - 1))
            local = torch.stack([shift * own.radius, nn.functional.pad(-slopes, (1, 0), value=1)], 1)
            step, normals = (local @ own.frames).unbind(1)
            return own.points + step, turn_frames(own.frames, normalize(normals, dim=1))

        points, frames = in_patches(surfels.points, move)
        return replace(surfels, points=points, frames=frames)


class Resampler(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heat = HeatDiffusion(len(STRIDES))
        self.embed = nn.Linear(DESCRIPTORS, WIDTH)
        self.steps = nn.ModuleList(ReverseStep(strides) for strides in STRIDES)
        self.last_step = ReverseStep((1, 1))
        self.noise_head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 1))

    def forward(self, cloud: CloudGraph, report: Progress = silent) -> Iterator[Surfels]:
        """The diffused prior of the input cloud, then the state after each reverse step."""
        prior = self.heat(cloud)[-1]
        found = {FRAME_STRIDE: nearest_sources(prior, prior, FRAME_STRIDE)}
        frames = principal_frames(prior.detach(), cloud.near, found[FRAME_STRIDE])
        surfels = Surfels(prior, frames, cloud.points, cloud.radius, self.embed(cloud.descriptors))
        yield surfels
        for done, step in enumerate(self.steps):
            progress = within(report, done / len(STRIDES), (done + 1) / len(STRIDES))
            surfels, found = step(surfels, None, progress, found), {}
            yield surfels
            surfels = _detached(surfels)

    def project(self, points: Float[Tensor, "points 3"], surface: Surfels) -> Surfels:
        """The last reverse step: any points near the restored surface, moved onto it."""
        surface = _detached(surface)
        near = nearest_sources(points, surface.points, 1)
        nearest = surface[near[:, 0]]
        return self.last_step(
            replace(nearest, points=points, observed=nearest.points), surface, found={1: near}
        )

    def noise(self, surface: Surfels) -> Float[Tensor, "points 1"]:
        """The standard deviation of the input cloud's noise around each point."""
        return (FREE_OUTPUT_SCALE * self.noise_head(surface.features)).abs() * surface.radius


def _detached(surfels: Surfels) -> Surfels:
    """Each step answers for its own move, so only the features pass gradients to the step before."""
    return replace(surfels, points=surfels.points.detach(), frames=surfels.frames.detach())
