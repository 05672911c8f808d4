"""The network as the ordered diffusion paper has it, to compare against. It needs a GPU to train."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from odin_engine.geometry.neighbours import gather
from odin_engine.registration.network.denoiser import JOINT_COUNT, Denoiser
from odin_engine.registration.network.patches import Patches, centred
from odin_engine.registration.network.pointnet import GLOBAL_WIDTH, LOCAL_WIDTH, PointNet

_TIMESTEPS, _FIRST_VARIANCE, _LAST_VARIANCE = 1000, 1e-5, 8e-3
"""The paper's linear schedule."""
_STRETCH = 2.25
"""The paper works in metres times 4.5, and a body's RMS radius is half a metre."""


@dataclass(frozen=True)
class PaperSize:
    width: int = 1024
    layers: int = 4
    heads: int = 8
    hidden: int = 512
    landmarks: int = 689 - JOINT_COUNT


class Features(NamedTuple):
    points: Float[Tensor, "batch points 3"]
    summary: Float[Tensor, "batch 1 256"]
    local: Float[Tensor, "batch points 128"]


def _sinusoids(numbers: Float[Tensor, " count"], width: int) -> Float[Tensor, "count width"]:
    phases = numbers[:, None] / 10_000 ** (torch.arange(0, width, 2, device=numbers.device) / width)
    return torch.stack([phases.sin(), phases.cos()], -1).flatten(1)


def _projection(*widths: int) -> nn.Module:
    return nn.Sequential(nn.Linear(widths[0], widths[1]), nn.SiLU(), nn.Linear(widths[1], widths[1]))


class PaperDenoiser(Denoiser):
    preset, scan_points, fresh_noise = "paper", 4096, 1.0
    sigmas: Float[Tensor, " timesteps"]

    def __init__(self, size: PaperSize) -> None:
        super().__init__(size)
        kept = (1 - torch.linspace(_FIRST_VARIANCE, _LAST_VARIANCE, _TIMESTEPS)).cumprod(0)
        self.register_buffer("sigmas", (1 / kept - 1).sqrt() / _STRETCH, persistent=False)
        self.pointnet = PointNet()
        self.place, self.local, self.summary, self.time = (
            _projection(width, size.width) for width in (3, LOCAL_WIDTH, GLOBAL_WIDTH, size.width)
        )
        layer = nn.TransformerEncoderLayer(size.width, size.heads, size.hidden, batch_first=True)
        self.transformer = nn.Sequential(nn.LayerNorm(size.width), nn.TransformerEncoder(layer, size.layers))
        self.noise = _projection(size.width, 3)

    def cut(self, scan: Float[Tensor, "batch points 3"]) -> Patches:
        centre, radius, points = centred(scan)
        seeds = torch.arange(scan.shape[1], device=scan.device).expand(len(scan), -1)
        return Patches(centre, radius, seeds, points[:, :, None])

    def encode(self, members: Float[Tensor, "batch points 1 3"]) -> Features:
        return Features(members[:, :, 0], *self.pointnet(_STRETCH * members[:, :, 0]))

    def clutter(self, scan: Features) -> Float[Tensor, "batch points"]:
        """The paper takes the whole scan for the person."""
        return torch.zeros_like(scan.points[..., 0])

    def noise_level(self, time: Float[Tensor, " batch"]) -> Float[Tensor, " batch"]:
        return self.sigmas[((1 - time) * (_TIMESTEPS - 1)).round().long()]

    def forward(
        self, noisy: Float[Tensor, "batch ordered 3"], sigma: Float[Tensor, " batch"], scan: Features
    ) -> Float[Tensor, "1 batch ordered 3"]:
        width, count = self.size.width, noisy.shape[1]
        time = self.time(_sinusoids(torch.searchsorted(self.sigmas, sigma.contiguous()).float(), width))
        sigma = sigma[:, None, None]
        shrunk = noisy * (1 + (_STRETCH * sigma).square()).rsqrt()
        local = self.local(gather(scan.local, torch.cdist(shrunk, scan.points).argmin(-1)))
        tokens = (
            self.place(_STRETCH * shrunk)
            + local
            + _sinusoids(torch.arange(count, device=noisy.device), width)
        )
        tokens = self.transformer(torch.cat([tokens, self.summary(scan.summary), time[:, None]], 1))
        return (noisy - sigma * self.noise(tokens[:, :count]))[None]
