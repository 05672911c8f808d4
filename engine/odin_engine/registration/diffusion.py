"""Sampling ordered points from noise."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.registration.network.denoiser import PARTS, Denoiser

RESTART = 0.72
"""How far along the schedule sampling from a rough pose begins: late enough to keep that pose's choices."""


def sample(
    network: Denoiser,
    scan: Any,
    count: int,
    steps: int,
    rng: np.random.Generator,
    start: Float[Tensor, "count ordered 3"] | None = None,
) -> Float[Tensor, "count ordered 3"]:
    """One sample for each of the `count` encoded scans, from pure noise or from a rough `start`."""
    device = network.landmarks.device
    # The compact network only copies its input at the quietest levels, so the last step stops short of them.
    shares = torch.linspace(0, 1 - 0.6 / steps, steps, device=device)
    sigmas = network.noise_level(shares if start is None else RESTART + (1 - RESTART) * shares)

    def noise() -> Tensor:
        # Drawn by numpy, so that a seed means the same on every device.
        return sigmas.new_tensor(rng.normal(size=(count, len(network.landmarks) + PARTS, 3)))

    noisy = sigmas[0] * noise() if start is None else start + sigmas[0] * noise()
    for sigma, following in pairwise(sigmas):
        clean = network(noisy, sigma.expand(count), scan)[-1]
        fresh = network.fresh_noise * (1 - (following / sigma).square()).sqrt()
        noisy = clean + following * ((1 - fresh.square()).sqrt() * (noisy - clean) / sigma + fresh * noise())
    return network(noisy, sigmas[-1].expand(count), scan)[-1]
