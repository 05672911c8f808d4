"""Sampling ordered points from noise."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.registration.network.denoiser import Conditioning, Denoiser

LOUDEST, QUIETEST = 12.0, 0.12
"""The range of noise levels, in the network's frame."""
RESTART = 0.4


def sample(
    network: Denoiser,
    scan: Conditioning,
    noise: Float[Tensor, "scans ordered 3"],
    steps: int,
    start: Float[Tensor, "scans ordered 3"] | None = None,
) -> Float[Tensor, "scans ordered 3"]:
    """DDIM from the given unit noise, at levels that fall by a constant factor.

    Given a rough `start`, it begins part of the way down, and so keeps that pose's choices.
    """
    sigma = LOUDEST if start is None else RESTART
    fall = (2 * QUIETEST / sigma) ** (1 / max(1, steps - 1))
    noisy = sigma * noise if start is None else start + sigma * noise
    for step in range(steps):
        clean = network(noisy, noisy.new_full((len(noisy),), sigma * fall**step), scan)[-1]
        noisy = clean + fall * (noisy - clean)
    return clean
