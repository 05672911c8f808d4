"""One point-transformer block, which sees each neighbourhood in the frame of its own point."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.neighbourhoods import NEIGHBOURS
from odin_engine.resampling.patches import gather_rows, in_patches
from odin_engine.resampling.surfels import Surfels, strided

WIDTH = 64
EDGE_WIDTH = 40
EDGE_INPUTS = 20
HEADS = 4
"""These four are the shapes of the shipped weights."""
RIDGE = (1e-4, 1e-3, 1e-3, 3e-3, 3e-3, 3e-3)
"""On a quadric's height, slopes and curvatures, in radii. With attention on few points, it stays flat."""


class PointAttention(nn.Module):
    """Attends to the nearest of every `stride`-th source, and fits quadrics with one head's weights.

    The fit hands the network an exact answer on smooth surfaces, which it would take long to learn.
    """

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.norm = nn.LayerNorm(WIDTH)
        self.query = nn.Linear(WIDTH, EDGE_WIDTH)
        self.key = nn.Linear(WIDTH, 2 * EDGE_WIDTH, bias=False)
        self.position = nn.Linear(EDGE_INPUTS, EDGE_WIDTH, bias=False)
        self.score = nn.Linear(EDGE_WIDTH, HEADS + 1, bias=False)
        self.merge = nn.Linear(HEADS * EDGE_WIDTH + 12, WIDTH)
        self.mix = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(
        self, surfels: Surfels, sources: Surfels, nearest: Int[Tensor, "points near"]
    ) -> tuple[Float[Tensor, "points width"], Float[Tensor, "points 3 2"]]:
        """New features, and the height and slopes of quadrics through the sources and their observations."""
        sources = sources[strided(self.stride, len(sources.points))]
        geometry = torch.cat([sources.points, sources.observed, sources.normals], 1)
        # Each source has two keys: for points whose normals agree with its own, and for the others.
        (keys,) = in_patches(geometry, lambda patch: (self.key(self.norm(sources.features[patch])),))

        def attend(patch: slice) -> tuple[Tensor, Tensor]:
            own, near = surfels[patch], nearest[patch].long()
            edges, opposed = _edge_features(own, gather_rows(geometry, near))
            hidden = keys.view(-1, EDGE_WIDTH).index_select(0, (2 * near + opposed).flatten())
            hidden = hidden.addmm_(edges.flatten(1).T, self.position.weight.T)
            # In place: a second array of this size takes fresh pages from the system for every patch.
            hidden = (
                hidden.unflatten(0, near.shape).add_(self.query(self.norm(own.features))[:, None]).relu_()
            )
            weights = torch.softmax(2 * self.score(hidden).mT, 2)
            quadrics = _fit_quadrics(edges, weights[:, HEADS])
            pooled = [(weights[:, :HEADS] @ hidden).flatten(1), torch.tanh(3 * quadrics).flatten(1)]
            features = own.features + self.merge(torch.cat(pooled, 1))
            return features + self.mix(features), quadrics[:, :3]

        # Patches read each other's features only through the keys, so the old features are not needed again.
        features, planes = in_patches(surfels.features, attend, reuse=not torch.is_grad_enabled())
        return features, planes


def nearest_sources(surfels: Surfels, sources: Surfels, stride: int) -> Int[Tensor, "points near"]:
    """Among every `stride`-th. In one go: between layers, torch's idle threads would slow the tree's."""
    index = Neighbours(sources.points[strided(stride, len(sources.points))])
    return in_patches(
        surfels.points, lambda patch: (index.query(surfels.points[patch], NEIGHBOURS)[1].int(),)
    )[0]


def _edge_features(
    own: Surfels, geometry: Float[Tensor, "points near 9"]
) -> tuple[Float[Tensor, "inputs points near"], Bool[Tensor, "points near"]]:
    """Each neighbour's place, observation and normal in the point's frame, and whether the normals oppose.

    The first six inputs are a quadric's basis, and the next two the heights that it is fitted to.
    """
    origin = torch.cat([own.points, own.points, torch.zeros_like(own.points)], 1)
    local = own.frames @ (geometry - origin[:, None]).view(len(origin), -1, 3).mT
    local = local.unflatten(2, (-1, 3)).permute(3, 1, 0, 2).flatten(0, 1)
    unit = 1 / own.radius
    # Wide neighbourhoods are shrunk to the size of near ones, so that one ridge and one start suit all.
    shrink = (local[:3].detach() * unit).square().sum(0).mean(1, keepdim=True).clamp_min(1).rsqrt()
    height, observed_height = local[0] * unit, local[3] * unit
    u, v = local[1:3] * (unit * shrink)
    observed_u, observed_v = (local[4:6] - local[1:3]) * unit
    opposed = local[6] < 0
    facing, tilt_u, tilt_v = local[6:] * (1 - 2 * opposed.to(local.dtype))
    their_height = facing * height + (tilt_u * u + tilt_v * v) / shrink
    radius = (u * u + v * v + 1e-4).sqrt()
    inputs = [torch.ones_like(u), u, v, u * u, u * v, v * v, height, observed_height, observed_u, observed_v]
    inputs += [local[6], 2 * tilt_u, 2 * tilt_v, radius, (observed_height - height).abs(), 2 * height.abs()]
    inputs += [
        torch.tanh(6 * length) for length in (height, observed_height, their_height, their_height.abs())
    ]
    return torch.stack(inputs), opposed


def _fit_quadrics(
    edges: Float[Tensor, "inputs points near"], weights: Float[Tensor, "points near"]
) -> Float[Tensor, "points 6 2"]:
    columns = edges[:8].transpose(0, 1).contiguous()
    moments = (columns[:, :6] * weights[:, None]) @ columns.mT
    return torch.linalg.solve_ex(moments[..., :6] + edges.new_tensor(RIDGE).diag(), moments[..., 6:])[0]
