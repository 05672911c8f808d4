"""Sampling ordered points from noise."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.registration.network.denoiser import Conditioning, Denoiser
from odin_engine.registration.network.layers import Memory, Tokens

LOUDEST, QUIETEST = 12.0, 0.12
"""The range of noise levels, in the network's frame."""


def repeated(scan: Conditioning, count: int) -> Conditioning:
    def each(rows: Tensor) -> Tensor:
        return rows.repeat_interleave(count, 0)

    memories = [Memory(each(memory.keys), each(memory.values)) for memory in scan.memories]
    return Conditioning(Tokens(*map(each, vars(scan.patches).values())), each(scan.summary), memories)


def sample(
    network: Denoiser, scan: Conditioning, noise: Float[Tensor, "scans samples ordered 3"], steps: int
) -> Float[Tensor, "scans samples ordered 3"]:
    """DDIM from the given unit noise, at noise levels that fall by a constant factor."""
    scan = repeated(scan, noise.shape[1])
    fall = (2 * QUIETEST / LOUDEST) ** (1 / max(1, steps - 1))
    noisy = LOUDEST * noise.flatten(0, 1)
    for step in range(steps):
        clean = network(noisy, noisy.new_full((len(noisy),), LOUDEST * fall**step), scan)[-1]
        noisy = clean + fall * (noisy - clean)
    return clean.view_as(noise)
