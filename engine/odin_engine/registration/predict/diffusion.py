"""Sampling ordered points from noise."""

from collections.abc import Sequence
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
    hasty: bool = False,
) -> Float[Tensor, "scans ordered 3"]:
    """A sample for each encoded scan, from pure noise or a rough `start`. Each generator serves `count`."""
    # Drawn by numpy, so that a seed means the same on every device.
    shape = (steps, count, len(network.landmarks) + JOINT_COUNT, 3)
    noise = np.concatenate([rng.normal(size=shape) for rng in rngs], 1)
    return reverse_diffuse(
        network, scan, network.landmarks.new_tensor(noise, dtype=torch.float32), start, hasty
    )


def reverse_diffuse(
    network: Denoiser,
    scan: Any,
    noise: Float[Tensor, "steps scans ordered 3"],
    start: Float[Tensor, "scans ordered 3"] | None = None,
    hasty: bool = False,
) -> Float[Tensor, "scans ordered 3"]:
    """Its shapes are fixed and it neither reads from the device nor sends to it, so it is one graph.

    `hasty` makes do with rough estimates until the last step, which is as good where the pose is plain.
    """
    steps, first = len(noise), 0.0 if start is None else RESTART
    # The compact network only copies its input at the quietest levels, so the last step stops short of them.
    last = first + (1 - first) * (1 - 0.6 / steps)
    sigmas = network.noise_level(torch.linspace(first, last, steps, device=noise.device))
    fresh = network.fresh_noise * (1 - (sigmas[1:] / sigmas[:-1]).square()).sqrt()
    kept, added = (1 - fresh.square()).sqrt() * sigmas[1:] / sigmas[:-1], fresh * sigmas[1:]

    noisy = sigmas[0] * noise[0] if start is None else start + sigmas[0] * noise[0]
    for step in range(steps - 1):
        clean = network.estimate(noisy, sigmas[step].expand(len(noisy)), scan, hasty)
        noisy = clean.lerp(noisy, kept[step]).addcmul(added[step], noise[step + 1])
    return network.estimate(noisy, sigmas[-1].expand(len(noisy)), scan, False)
