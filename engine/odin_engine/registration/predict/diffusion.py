"""Sampling ordered points from noise."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.registration.network.denoiser import JOINT_COUNT, Denoiser

RESTART = 0.72
"""How far along the schedule sampling from a rough pose begins: late enough to keep that pose's choices."""


def sample(
    network: Denoiser,
    scan: Any,
    count: int,
    steps: int,
    rngs: Sequence[np.random.Generator],
    start: Float[Tensor, "scans ordered 3"] | None = None,
) -> Float[Tensor, "scans ordered 3"]:
    """A sample for each encoded scan, from pure noise or a rough `start`. Each generator serves `count`."""
    device = network.landmarks.device
    # The compact network only copies its input at the quietest levels, so the last step stops short of them.
    shares = torch.linspace(0, 1 - 0.6 / steps, steps, device=device)
    sigmas = network.noise_level(shares if start is None else RESTART + (1 - RESTART) * shares)

    def noise() -> Tensor:
        # Drawn by numpy, so that a seed means the same on every device.
        shape = (count, len(network.landmarks) + JOINT_COUNT, 3)
        return sigmas.new_tensor(np.concatenate([rng.normal(size=shape) for rng in rngs]))

    noisy = sigmas[0] * noise() if start is None else start + sigmas[0] * noise()
    for sigma, following in pairwise(sigmas):
        clean = network(noisy, sigma.expand(len(noisy)), scan)[-1]
        fresh = network.fresh_noise * (1 - (following / sigma).square()).sqrt()
        noisy = clean + following * ((1 - fresh.square()).sqrt() * (noisy - clean) / sigma + fresh * noise())
    return network(noisy, sigmas[-1].expand(len(noisy)), scan)[-1]
