"""Points on their way to the surface, each with a frame of its own."""

from dataclasses import dataclass, fields

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.geometry.eigen import eigh3
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.normals import covariance
from odin_engine.resampling.neighbourhoods import NEIGHBOURS
from odin_engine.resampling.patches import gather_rows, in_patches

FRAME_STRIDE = 4
"""Twice a neighbourhood's radius, which shows the surface's direction through the noise."""


@dataclass(frozen=True)
class Surfels:
    points: Float[Tensor, "points 3"]
    frames: Float[Tensor, "points 3 3"]
    """Rows: the normal, which may face either way, and two tangents."""
    observed: Float[Tensor, "points 3"]
    """Where the input cloud has each point."""
    radius: Float[Tensor, "points 1"]
    features: Float[Tensor, "points width"]

    @property
    def normals(self) -> Float[Tensor, "points 3"]:
        return self.frames[:, 0]

    def __getitem__(self, which: slice | Tensor) -> "Surfels":
        return Surfels(*(getattr(self, field.name)[which] for field in fields(self)))


def strided(stride: int, count: int) -> slice:
    """Every `stride`-th of `count` points, or more of them where that would not fill a neighbourhood."""
    return slice(None, None, min(stride, count // NEIGHBOURS))


def nearest_sources(
    points: Float[Tensor, "points 3"], sources: Float[Tensor, "sources 3"], stride: int
) -> Int[Tensor, "points near"]:
    """Among every `stride`-th."""
    index = Neighbours(sources[strided(stride, len(sources))])
    return in_patches(points, lambda patch: (index.query(points[patch], NEIGHBOURS)[1].int(),))[0]


def principal_frames(
    points: Float[Tensor, "points 3"], near: Int[Tensor, "points near"], far: Int[Tensor, "points near"]
) -> Float[Tensor, "points 3 3"]:
    """Principal axes of a near and a wide neighbourhood together, each pointing away from the mass.

    `far` is among every FRAME_STRIDE-th point.
    """
    sparse = points[strided(FRAME_STRIDE, len(points))].contiguous()

    def frame(patch: slice) -> tuple[Tensor]:
        wide = gather_rows(sparse, far[patch])
        axes = eigh3(4 * covariance(gather_rows(points, near[patch])) + covariance(wide))[1].mT
        outward = axes @ (points[patch] - wide.mean(1))[..., None]
        return (torch.where(outward < 0, -axes, axes),)

    return in_patches(points, frame)[0]


def turn_frames(
    frames: Float[Tensor, "points 3 3"], normals: Float[Tensor, "points 3"]
) -> Float[Tensor, "points 3 3"]:
    """The frames after the least rotation to new normals, so that features keep their directions."""
    tangents = frames[:, 1:]
    halfway = normalize(frames[:, 0] + normals, dim=1)[:, None]
    return torch.cat([normals[:, None], tangents - 2 * (tangents @ halfway.mT) * halfway], 1)
