"""From evidence to the chance that a fit, or one part of it, is right: a logistic model of each."""

from dataclasses import dataclass
from functools import cache

import torch
from jaxtyping import Float
from safetensors.torch import load_file
from torch import Tensor

from odin_engine.body.asset import ASSETS
from odin_engine.fitting.rows import on_host
from odin_engine.registration.fit.evidence import Evidence
from odin_engine.schema.results import DOUBTFUL

CONFIDENCE_FILE = ASSETS / "confidence.safetensors"


@dataclass(frozen=True)
class ConfidenceFloors:
    """Under these a fit has no confidence, and at twice these it may have all, however its samples agree."""

    covered: float = 0.08
    """Any scrap lies well on some part of a body."""
    explained: float = 0.22
    """Some part of any object lies on a body."""
    spread_m: float = 0.1
    """A body crumpled small lies well on any scrap."""
    part_seen: float = 0.25
    """A limb that the scan lacks is only a guess."""


FLOORS = ConfidenceFloors()


@cache
def _coefficients() -> dict[str, Tensor]:
    return load_file(CONFIDENCE_FILE)


def _odds(share: Tensor) -> Tensor:
    """Clamped, so that no one perfect share outweighs the rest."""
    return share.logit(0.04)


def _above_floor(value: Tensor, floor: float) -> Tensor:
    return (value / floor - 1).clamp(0, 1)


@dataclass(frozen=True)
class Scores:
    """Each feature is larger for a better fit, and the last is the constant 1.

    They are kept on the CPU, since decisions are made from them one number at a time.
    """

    evidence: Evidence
    agreement: Float[Tensor, "fits parts"]

    @classmethod
    def of(cls, evidence: Evidence, agreement: Float[Tensor, "fits parts"]) -> "Scores":
        *measures, agreement = on_host([*vars(evidence).values(), agreement.to(evidence.explained)])
        return cls(Evidence(*measures), agreement)

    def __getitem__(self, fits: Tensor | slice) -> "Scores":
        return Scores(self.evidence[fits], self.agreement[fits])

    def _shared_features(self) -> list[Float[Tensor, " fits"]]:
        explained, shape = self.evidence.explained, self.evidence.shape_surprise
        return [_odds(explained), -shape.log1p(), _odds(self.agreement.mean(1)), torch.ones_like(explained)]

    def features(self) -> Float[Tensor, "fits features"]:
        evidence = self.evidence
        shares = evidence.covered, evidence.part_explained.amin(1), evidence.trusted
        own = [*map(_odds, shares), -evidence.pose_surprise.log1p(), _odds(self.agreement[:, :2].mean(1))]
        return torch.stack([*own, *self._shared_features()], -1)

    def part_features(self) -> Float[Tensor, "fits parts features"]:
        own = map(_odds, (self.evidence.part_explained, self.evidence.part_covered, self.agreement))
        shared = (feature[:, None] for feature in self._shared_features())
        return torch.stack(torch.broadcast_tensors(*own, *shared), -1)

    def _ceiling(self) -> Float[Tensor, " fits"]:
        evidence = self.evidence
        values = evidence.covered, evidence.explained, evidence.spread_m
        floors = FLOORS.covered, FLOORS.explained, FLOORS.spread_m
        return torch.stack([*map(_above_floor, values, floors)]).amin(0)

    def confidence(self) -> Float[Tensor, " fits"]:
        """Of the whole body. Each unseen or doubtful limb takes a part of it, and two legs over half."""
        sure = (self.part_confidence() / DOUBTFUL).clamp_max(1)
        return self.seen_confidence() * (sure * self.evidence.part_areas).sum(1).square()

    def seen_confidence(self) -> Float[Tensor, " fits"]:
        """That what the scan shows is a person, and is fitted rightly."""
        return self._ceiling() * (self.features() @ _coefficients()["whole"]).sigmoid()

    def part_confidence(self) -> Float[Tensor, "fits parts"]:
        ceiling = self._ceiling()[:, None] * _above_floor(self.evidence.part_seen, FLOORS.part_seen)
        return ceiling * (self.part_features() @ _coefficients()["parts"]).sigmoid()
