"""A scan's points as a few patch tokens."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import gelu

from odin_engine.geometry.neighbours import Neighbours, gather
from odin_engine.geometry.sampling import farthest_points
from odin_engine.registration.network.layers import Tokens

_PATCHES, _POINTS_PER_PATCH = 128, 32
"""Twice as many members as a scan has points, so that the patches overlap and leave no gap."""
_PATCH_RADIUS = 0.15
"""In the network's frame: about how far 32 of a person's 2,048 points reach."""


@dataclass(frozen=True)
class Patches:
    """In the network's frame: centred on the scan's points, whose RMS distance from the centre is 1."""

    centre: Float[Tensor, "batch 1 3"]
    radius: Float[Tensor, "batch 1 1"]
    seeds: Int[Tensor, "batch patches"]
    members: Float[Tensor, "batch patches members 3"]
    """The points nearest each seed, the seed itself first."""


def centred(scan: Float[Tensor, "batch points 3"]) -> tuple[Tensor, Tensor, Tensor]:
    """The centre, the radius, and the points in the network's frame."""
    centre = scan.mean(1, keepdim=True)
    radius = (scan - centre).square().sum(-1, keepdim=True).mean(1, keepdim=True).sqrt()
    return centre, radius, (scan - centre) / radius


def cut_patches(scan: Float[Tensor, "batch points 3"]) -> Patches:
    centre, radius, points = centred(scan)
    # The points are in random order, so half of them cover the scan.
    seeds = farthest_points(points[:, : points.shape[1] // 2], _PATCHES)
    near = Neighbours(points).query(gather(points, seeds), _POINTS_PER_PATCH)[1]
    return Patches(centre, radius, seeds, gather(points, near))


class PatchEmbedding(nn.Module):
    """A small PointNet on each member's lengths and angles against the patch's own moments."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.first = nn.Linear(10, 32)
        self.second = nn.Linear(32, 24 + channels)
        self.numbers = nn.Linear(24, width)

    def forward(self, members: Float[Tensor, "batch patches members 3"]) -> Tokens:
        offsets = (members - members[:, :, :1]) / _PATCH_RADIUS
        mean = offsets.mean(2, keepdim=True)
        centred = offsets - mean
        spread = (centred.mT @ centred)[:, :, None] / _POINTS_PER_PATCH
        size = centred.square().sum(-1).mean(2, keepdim=True) + 1e-3
        spread = spread / size[..., None, None]
        shape = centred * size[..., None].rsqrt()
        stretched = shape @ spread[:, :, 0]
        square = shape.square().sum(-1)
        # Toward the inside of a curved patch.
        bowl = (shape * square[..., None]).mean(2, keepdim=True)
        features = [
            offsets.norm(dim=-1),
            square - 1,
            2 * (shape * stretched).sum(-1),
            4 * stretched.square().sum(-1),
            2 * (shape * mean).sum(-1),
            3 * (shape * bowl).sum(-1),
            size.log().clamp(-3, 3),
            6 * spread.square().sum((-2, -1)) - 3,
            40 * (spread[..., 0, :] * torch.linalg.cross(spread[..., 1, :], spread[..., 2, :])).sum(-1),
            2 * mean.norm(dim=-1),
        ]
        hidden = self.second(gelu(self.first(torch.stack(torch.broadcast_tensors(*features), -1))))
        numbers, pulls = hidden.split([24, self.channels], -1)
        vectors = 6 / _POINTS_PER_PATCH * offsets.mT @ pulls
        return Tokens(members[:, :, 0], self.numbers(3 * gelu(numbers).mean(2)), vectors)
