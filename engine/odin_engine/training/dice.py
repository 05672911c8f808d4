"""Seeded draws for a batch of poses."""

from collections.abc import Sequence

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.body.angles import kind_of
from odin_engine.body.postures import Posture, on_both_sides
from odin_engine.body.skeleton import SMPLH_NAMES

Poses = Float[Tensor, "poses joints 3"]

LEG, ARM = ("hip", "knee", "ankle", "foot"), ("collar", "shoulder", "elbow", "wrist")
TRUNK, HEAD = ("spine1", "spine2", "spine3"), ("neck", "head")


def joints_of(kinds: tuple[str, ...], side: str = "") -> Bool[Tensor, "joints 1"]:
    return torch.tensor([[kind_of(name) in kinds and side in name] for name in SMPLH_NAMES])


def posture_table(postures: Sequence[Posture]) -> Float[Tensor, "postures joints 3"]:
    return torch.stack([on_both_sides(posture, SMPLH_NAMES) for posture in postures])


class Dice:
    """Seeded draws, one for each pose of a batch."""

    def __init__(self, count: int, seed: int) -> None:
        self.count, self.generator = count, torch.Generator().manual_seed(seed)

    def for_only(self, count: int) -> "Dice":
        return Dice(count, int(torch.randint(2**31, (), generator=self.generator)))

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(self.count, *shape, generator=self.generator)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(self.count, *shape, generator=self.generator)

    def chance(self, share: float) -> Bool[Tensor, "poses 1 1"]:
        return self.uniform(1, 1) < share

    def among(self, weights: Tensor) -> Tensor:
        return weights.multinomial(self.count or 1, True, generator=self.generator)[: self.count]

    def posture(self, postures: list[Posture]) -> Poses:
        return posture_table(postures)[self.among(torch.ones(len(postures)))]
