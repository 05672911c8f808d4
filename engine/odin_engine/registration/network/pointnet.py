"""PointNet++ with multi-scale grouping, at the sizes that the ordered diffusion paper gives."""

from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn

from odin_engine.geometry.neighbours import gather
from odin_engine.geometry.sampling import farthest_points

GLOBAL_WIDTH, LOCAL_WIDTH = 256, 128
"""The paper's feature sizes."""
_GROUP_SIZES = (16, 32)
"""Points around a centroid, at each of its two scales, as in PointNet++."""
# Centroids, the smaller radius, and the MLP of each of the two scales.
_ABSTRACTIONS = (
    (1024, 0.05, ((16, 16, 32), (32, 32, 64))),
    (256, 0.1, ((64, 64, 128), (64, 96, 128))),
    (64, 0.2, ((128, 196, 256), (128, 196, 256))),
    (1, 0.4, ((128, 128), (128, 128))),
)
_PROPAGATIONS = ((768, 256, 256), (512, 256, 256), (352, 256, 128), (128, 128, 128, 128))
"""The MLP of each feature propagation, from coarse to fine, as in PointNet++'s segmentation network."""


class SharedMlp(nn.Module):
    def __init__(self, *widths: int) -> None:
        layers = [(nn.Linear(a, b), nn.BatchNorm1d(b), nn.ReLU()) for a, b in pairwise(widths)]
        super().__init__()
        self.layers = nn.Sequential(*(module for layer in layers for module in layer))

    def forward(self, rows: Tensor) -> Tensor:
        return self.layers(rows.flatten(0, -2)).unflatten(0, rows.shape[:-1])


class PointNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down, width = nn.ModuleList(), 3
        for _, _, scales in _ABSTRACTIONS:
            self.down.extend(SharedMlp(width + 3, *widths) for widths in scales)
            width = sum(widths[-1] for widths in scales)
        self.up = nn.ModuleList(SharedMlp(*widths) for widths in _PROPAGATIONS)

    def forward(
        self, points: Float[Tensor, "batch points 3"]
    ) -> tuple[Float[Tensor, "batch 1 256"], Float[Tensor, "batch points 128"]]:
        levels, mlps = [(points, points)], iter(self.down)
        for count, radius, _ in _ABSTRACTIONS:
            places, features = levels[-1]
            centres = gather(places, farthest_points(places, count))
            distance, near = torch.cdist(centres, places).topk(max(_GROUP_SIZES), largest=False)
            pooled = []
            for scale, size in enumerate(_GROUP_SIZES, 1):
                ball = near.where(distance <= scale * radius, near[..., :1])[..., :size]
                group = torch.cat([gather(features, ball), gather(places, ball) - centres[:, :, None]], -1)
                pooled.append(next(mlps)(group).amax(2))
            levels.append((centres, torch.cat(pooled, -1)))

        places, features = levels.pop()
        summary = features
        for mlp, (finer, skipped) in zip(self.up, reversed(levels), strict=True):
            distance, near = torch.cdist(finer, places).topk(min(3, places.shape[1]), largest=False)
            weights = nn.functional.normalize(1 / (distance.square() + 1e-8), p=1, dim=-1)
            spread = (weights[..., None] * gather(features, near)).sum(2)
            places, features = finer, mlp(spread if finer is points else torch.cat([skipped, spread], -1))
        return summary, features
