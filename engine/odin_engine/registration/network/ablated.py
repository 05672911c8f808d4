"""The compact network less one of its parts, for the ordered diffusion paper's ablations."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from odin_engine.geometry.neighbours import gather
from odin_engine.registration.network.compact import CompactDenoiser, CompactSize, Conditioning
from odin_engine.registration.network.layers import Tokens

PARTS = ("position_codes", "local_features", "diffusion")


@dataclass(frozen=True)
class AblatedSize(CompactSize):
    position_codes: bool = True
    local_features: bool = True
    diffusion: bool = True


class AblatedDenoiser(CompactDenoiser):
    """It has all of the whole network's tensors."""

    def coded(self, numbers: Tensor) -> Tensor:
        return super().coded(numbers) if self.size.position_codes else numbers

    def local_to(self, places: Tensor, patches: Tokens) -> Tokens:
        """Without local features, the mean patch."""
        if self.size.local_features:
            return super().local_to(places, patches)
        anywhere = torch.zeros_like(places[..., 0], dtype=torch.long)
        means = (gather(rows.mean(1, True), anywhere) for rows in (patches.numbers, patches.vectors))
        return Tokens(places, *means)

    def estimates(self, noisy: Tensor, sigma: Tensor, scan: Conditioning) -> Iterator[Tensor]:
        if not self.size.diffusion:
            noisy, sigma = 0 * noisy, self.noise_level(0 * sigma)
        if not self.size.local_features:
            scan = replace(scan, memories=[None] * len(self.blocks))
        return super().estimates(noisy, sigma, scan)


def compact_denoiser(**size: Any) -> CompactDenoiser:
    """Of a size as a file's header has it, which may say that any of PARTS is there or is not."""
    if all(size.get(part, True) for part in PARTS):
        return CompactDenoiser(CompactSize(**{key: size[key] for key in size if key not in PARTS}))
    return AblatedDenoiser(AblatedSize(**size))
