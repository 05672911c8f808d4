"""One point-transformer block, which sees each neighbourhood in the frame of its own point."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from odin_engine.resampling.patches import gather_columns, in_patches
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

    ridge: Float[Tensor, "6 8 1"]

    def __init__(self, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.norm = nn.LayerNorm(WIDTH)
        self.query = nn.Linear(WIDTH, EDGE_WIDTH)
        self.key = nn.Linear(WIDTH, 2 * EDGE_WIDTH, bias=False)
        self.position = nn.Linear(EDGE_INPUTS, EDGE_WIDTH, bias=False)
        self.score = nn.Linear(EDGE_WIDTH, HEADS + 1, bias=False)
        self.merge = nn.Linear(HEADS * EDGE_WIDTH + 12, WIDTH)
        self.register_buffer(
            "ridge", (torch.tensor(RIDGE)[:, None] * torch.eye(6, 8))[..., None], persistent=False
        )
        self.mix = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 2 * WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(2 * WIDTH, WIDTH),
        )

    def forward(
        self, surfels: Surfels, sources: Surfels, nearest: Int[Tensor, "points near"]
    ) -> tuple[Float[Tensor, "points width"], Float[Tensor, "points 3 2"]]:
        """New features, and the height and slopes of quadrics through the sources and their observations."""
        dtype = self.merge.weight.dtype
        sources = sources[strided(self.stride, len(sources.points))]
        geometry = torch.cat([sources.points.T, sources.observed.T, sources.normals.T])
        # Each source has two keys: for points whose normals agree with its own, and for the others.
        (keys,) = in_patches(
            sources.points, lambda patch: (self.key(self.norm(sources.features[patch]).to(dtype)),)
        )

        def attend(patch: slice) -> tuple[Tensor, Tensor]:
            own, near = surfels[patch], nearest[patch].T.contiguous().long()
            edges, opposed = _edge_features(own, gather_columns(geometry, near.T))
            # In place: a second array of this size takes fresh pages from the system for every patch.
            hidden = keys.view(-1, EDGE_WIDTH).index_select(0, (2 * near + opposed).flatten())
            hidden = hidden.addmm_(edges.flatten(1).to(dtype).T, self.position.weight.to(dtype).T)
            hidden = (
                hidden.unflatten(0, near.shape).add_(self.query(self.norm(own.features).to(dtype))).relu_()
            )
            scores = 2 * self.score.weight.to(dtype) @ hidden.flatten(0, 1).T
            weights = scores.unflatten(1, near.shape).softmax(1)
            quadrics = _solved(_moments(edges, weights[HEADS].float()) + self.ridge).permute(2, 0, 1)
            shares = weights[:HEADS].flatten(0, 1).T.contiguous().unflatten(1, (HEADS, -1))
            pooled = [(shares @ hidden.transpose(0, 1)).flatten(1), tanh(3 * quadrics).flatten(1).to(dtype)]
            features = self.merge(torch.cat(pooled, 1)) + own.features
            return features + self.mix[1:](self.mix[0](features).to(dtype)), quadrics[:, :3]

        # Patches read each other's features only through the keys, so the old features are not needed again.
        features, planes = in_patches(surfels.features, attend, reuse=not torch.is_grad_enabled())
        return features, planes


def tanh(values: Tensor) -> Tensor:
    """torch's own takes MKL's, which is five times slower on an AMD processor."""
    return 2 * (2 * values).sigmoid() - 1


def _edge_features(
    own: Surfels, geometry: Float[Tensor, "9 near points"]
) -> tuple[Float[Tensor, "inputs near points"], Bool[Tensor, "near points"]]:
    """Each neighbour's place, observation and normal in the point's frame, and whether the normals oppose.

    The first six inputs are a quadric's basis, and the next two the heights that it is fitted to.
    """
    places, frames = own.points.T.contiguous(), own.frames.permute(2, 1, 0).contiguous()
    scaled = frames / own.radius[:, 0]
    place, observed = (_along(scaled, theirs - places[:, None]) for theirs in (geometry[:3], geometry[3:6]))
    normal = _along(frames, geometry[6:])
    # Wide neighbourhoods are shrunk to the size of near ones, so that one ridge and one start suit all.
    shrink = place.detach().square().mean((0, 1)).mul(3).clamp_min(1).rsqrt()
    height, (u, v), lift = place[0], place[1:] * shrink, observed - place
    facing, tilt_u, tilt_v = normal * normal.new_ones(()).copysign(normal[0].detach())
    their_height = (facing * height).addcmul(tilt_u, place[1]).addcmul(tilt_v, place[2])
    uu, vv = u * u, v * v
    squashed = tanh(6 * torch.stack([height, observed[0], their_height]))
    inputs = [torch.ones_like(u), u, v, uu, u * v, vv, height, observed[0], lift[1], lift[2], normal[0]]
    inputs += [2 * tilt_u, 2 * tilt_v, (uu + vv + 1e-4).sqrt(), lift[0].abs(), 2 * height.abs()]
    return torch.stack([*inputs, *squashed, squashed[2].abs()]), normal[0].signbit()


def _along(
    frames: Float[Tensor, "3 axes points"], vectors: Float[Tensor, "3 near points"]
) -> Float[Tensor, "axes near points"]:
    x, y, z = frames[:, :, None]
    return (x * vectors[0]).addcmul_(y, vectors[1]).addcmul_(z, vectors[2])


def _moments(
    edges: Float[Tensor, "inputs near points"], weights: Float[Tensor, "near points"]
) -> Float[Tensor, "6 8 points"]:
    """The normal equations of a quadric's weighted fit, with their two right sides."""
    moments = edges.new_zeros(6, 8, edges.shape[2])
    for weighted, plain in zip((edges[:6, None] * weights).unbind(2), edges[:8].unbind(1), strict=True):
        moments.addcmul_(weighted, plain)
    return moments


def _solved(equations: Float[Tensor, "6 8 points"]) -> Float[Tensor, "6 2 points"]:
    """By Gauss and Jordan, for all points at once. The ridge makes pivoting needless."""
    for _ in range(len(equations)):
        pivot = equations[:1, 1:] / equations[0, 0]
        equations = torch.cat([equations[1:, 1:].addcmul(equations[1:, :1], pivot, value=-1), pivot])
    return equations
