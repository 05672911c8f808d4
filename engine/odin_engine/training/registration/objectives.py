"""Each preset's loss and optimiser."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import cross_entropy

from odin_engine.registration.network.compact import CompactDenoiser
from odin_engine.registration.network.paper import PaperDenoiser
from odin_engine.training.loop import Schedule
from odin_engine.training.registration.examples import Batch

Loss = Callable[[Any, Batch, Tensor, Tensor], Tensor]

_PAPER_WARM_UP_SHARE, _PAPER_ENCODER_RATE = 0.02, 10
"""A share of the steps, and how many times the denoiser's rate the encoder's is."""


def _distance(a: Tensor, b: Tensor, dim: int = -1) -> Tensor:
    """Not squared, so that the many near misses count for as much as the few lost limbs."""
    return ((a - b).square().sum(dim) + 1e-4).sqrt()


def compact_loss(
    network: CompactDenoiser, batch: Batch, time: Float[Tensor, " batch"], noise: Tensor
) -> Tensor:
    # Leaning to loud noise, where the pose is decided.
    sigma = network.noise_level(time**1.3)
    scan = network.encode(batch.members)
    estimates = network(batch.ordered[:, 0] + sigma[:, None, None] * noise, sigma, scan)
    # Of two people either is right, and the nearer is taken: their mean would be a body that spans both.
    errors = _distance(estimates[:, :, None], batch.ordered).mean(-1)
    errors = torch.where(errors[-1, :, 0] <= errors[-1, :, 1], errors[..., 0], errors[..., 1])
    denoising = errors[-1].mean() + 0.25 * errors[:-1].mean()
    # Every patch is also asked what it is: far more signal a scan than the ordered points give alone.
    reading = network.read(scan)
    on_body = 1 - batch.parts[..., -1]
    parts = cross_entropy(reading.part_logits.flatten(0, 1), batch.parts.flatten(0, 1))
    places = (_distance(reading.rest_places, batch.rest_places) * on_body).mean()
    axes = (_distance(reading.axes, batch.axes, -2).mean(-1) * on_body).mean()
    loss = 3 * denoising + 0.3 * parts + places + axes
    if (grouping := network.group(scan)) is None:
        return loss
    labels = cross_entropy(grouping.label_logits.flatten(0, 1), batch.labels.flatten())
    chests = (_distance(grouping.chests, batch.chests) * on_body).mean()
    return loss + 0.6 * labels + 0.5 * chests


def _paper_loss(network: PaperDenoiser, batch: Batch, time: Float[Tensor, " batch"], noise: Tensor) -> Tensor:
    """The squared error of the predicted noise. This network must learn orientations, so scans turn."""
    turns = noise.new_tensor(Rotation.from_quat(torch.randn(len(time), 4).numpy()).as_matrix())
    sigma, ordered = network.noise_level(time), batch.ordered[:, 0] @ turns
    clean = network(
        ordered + sigma[:, None, None] * noise, sigma, network.encode(batch.members @ turns[:, None])
    )
    return ((clean[-1] - ordered) / sigma[:, None, None]).square().mean()


@dataclass(frozen=True)
class CosineSchedule(Schedule):
    def rate_at(self, step: int) -> float:
        share = (step + 1) / self.steps
        falling = (share - _PAPER_WARM_UP_SHARE) / (1 - _PAPER_WARM_UP_SHARE)
        return self.learning_rate * min(share / _PAPER_WARM_UP_SHARE, (1 + math.cos(math.pi * falling)) / 2)


def paper_optimisers(network: PaperDenoiser, rate: float) -> list[torch.optim.Optimizer]:
    rest = [value for name, value in network.named_parameters() if not name.startswith("pointnet")]
    return [
        torch.optim.AdamW(rest, rate),
        torch.optim.AdamW(network.pointnet.parameters(), _PAPER_ENCODER_RATE * rate),
    ]


LOSSES: dict[str, Loss] = {
    "compact": compact_loss,
    "paper": _paper_loss,
}
