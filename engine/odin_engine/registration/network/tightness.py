"""The network that finds the skin beneath a scan, given a body that was fitted to the scan's outside."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from odin_engine.body.asset import CPU, load_body
from odin_engine.registration.network.cells import CELLS, FEATURES, NUMBERS, VECTORS, load_cells, skin_keys

_REGIONS = 96
"""About 14 cm across. Distant parts of the body inform each other at this scale."""
_NEIGHBOUR_REACH_M, _REGION_REACH_M = 0.05, 0.07
"""The spacing of the cells, and half that of the regions."""
_FIRST_REACHES_M = (0.1, 0.15, 0.3, 2.0)
"""How far each head of a region's mixing looks before it has learnt better."""


@dataclass(frozen=True)
class TightnessSize:
    width: int = 64
    region_width: int = 128
    region_blocks: int = 4


@dataclass(frozen=True)
class Tightness:
    """For each cell, in centimetres of the working frame. A spread is the error that the network expects."""

    depths_cm: Float[Tensor, "fits cells"]
    """Of the skin beneath the scan's points there."""
    shifts_cm: Float[Tensor, "fits cells 3"]
    """From the fitted body's vertex to where that spot of the skin really is, in the zero pose."""
    depth_spreads_cm: Float[Tensor, "fits cells"]
    shift_spreads_cm: Float[Tensor, "fits cells"]
    height_spreads_cm: Float[Tensor, "fits cells"]
    """Of the shift along the normal alone, which is what a girth depends on."""


def mirrored(values: Tensor, negated: slice = slice(0)) -> Tensor:
    """A batch of values for each cell, for the mirror image of the body. `negated` are the X components."""
    values = values.roll(CELLS // 2, 1)
    values[..., negated] *= -1
    return values


def mirrored_features(features: Float[Tensor, "fits cells features"]) -> Float[Tensor, "fits cells features"]:
    return mirrored(features, slice(NUMBERS, NUMBERS + VECTORS))


def _averaging(rows: Float[Tensor, "rows 6"], columns: Float[Tensor, "columns 6"], reach_m: float) -> Tensor:
    shares = (-(torch.cdist(rows, columns) / reach_m).square()).softmax(1)
    # Denormal numbers would slow every product with it.
    return normalize(shares * (shares > 1e-4), p=1, dim=1)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(inputs), nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs)
    )


class _RegionBlock(nn.Module):
    """The regions are always the same ones, so which reads which is a learnt matrix and not attention."""

    def __init__(self, width: int, keys: Float[Tensor, "regions 6"]) -> None:
        super().__init__()
        self.mixing = nn.Parameter(torch.stack([_averaging(keys, keys, reach) for reach in _FIRST_REACHES_M]))
        self.mlp = _mlp(2 * width, 2 * width, width)

    def forward(self, regions: Float[Tensor, "fits regions width"]) -> Float[Tensor, "fits regions width"]:
        read = torch.einsum("hrs,fshc->frhc", self.mixing, regions.unflatten(-1, (len(self.mixing), -1)))
        return regions + self.mlp(torch.cat([regions, read.flatten(-2)], -1))


class TightnessNetwork(nn.Module):
    """Cells, then regions, then cells again, as in a U-Net."""

    neighbours: Float[Tensor, "cells cells"]
    pooling: Float[Tensor, "regions cells"]
    unpooling: Float[Tensor, "cells regions"]

    def __init__(self, size: TightnessSize) -> None:
        super().__init__()
        self.size, width, wide = size, size.width, size.region_width
        cells = skin_keys(load_body())[load_cells(CPU).centres]
        regions = cells.unflatten(0, (2, -1))[:, : _REGIONS // 2].flatten(0, 1)
        self.register_buffer("neighbours", _averaging(cells, cells, _NEIGHBOUR_REACH_M), persistent=False)
        self.register_buffer("pooling", _averaging(regions, cells, _REGION_REACH_M), persistent=False)
        self.register_buffer("unpooling", _averaging(cells, regions, _REGION_REACH_M), persistent=False)
        self.embed = nn.Linear(FEATURES, width)
        self.cell_codes = nn.Parameter(0.2 * torch.randn(CELLS, width))
        self.alone, self.together = _mlp(width, width, width), _mlp(2 * width, width, wide)
        self.region_codes = nn.Parameter(0.2 * torch.randn(_REGIONS, wide))
        self.blocks = nn.Sequential(*(_RegionBlock(wide, regions) for _ in range(size.region_blocks)))
        self.narrow = nn.Linear(wide, 2 * width)
        self.answer = _mlp(2 * width, 2 * width, 7)

    def forward(self, features: Float[Tensor, "fits cells features"]) -> Tightness:
        cells = self.embed(features) + self.cell_codes
        cells = cells + self.alone(cells)
        cells = torch.cat([cells, self.neighbours @ cells], -1)
        local = self.together(cells)
        regions = self.blocks(self.pooling @ local + self.region_codes)
        answers = self.answer(cells + self.unpooling @ self.narrow(regions)).float()
        return Tightness(
            softplus(2 * answers[..., 0]) / 2, answers[..., 1:4], *answers[..., 4:].exp().unbind(-1)
        )

    def both_ways(self, features: Float[Tensor, "fits cells features"]) -> Tightness:
        """The mean of its answers for the scan and its mirror image, which errs less than either."""
        both = self(torch.cat([features, mirrored_features(features)]))
        pairs = (rows.chunk(2) for rows in vars(both).values())
        return Tightness(*((one + mirrored(other, slice(one.ndim - 2))) / 2 for one, other in pairs))
