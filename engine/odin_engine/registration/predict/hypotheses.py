"""Grouping the diffusion samples into a few hypotheses that really differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.terms import Anchors


@dataclass(frozen=True)
class GroupingConfig:
    same_part_m: float = 0.09
    """Two samples agree on a part when its points are this close on average: about a limb's width."""
    farthest_m: float = 0.27
    """Distances count up to this, since a part is no more wrong for being further off."""
    least_spread_m: float = 0.02
    """The network's own error, which samples share however well they agree."""


GROUPING = GroupingConfig()


@dataclass(frozen=True)
class Hypotheses:
    anchors: Anchors
    agreement: Float[Tensor, "fits parts"]
    """The share of the samples that put each part where the hypothesis does."""

    @classmethod
    def stack(cls, groups: Sequence["Hypotheses"]) -> "Hypotheses":
        rows = ((one.anchors.places, one.anchors.spreads_m, one.agreement) for one in groups)
        places, spreads, agreement = map(torch.cat, zip(*rows, strict=True))
        return cls(Anchors(groups[0].anchors.body, places, spreads), agreement)


def part_distances(
    poses: Float[Tensor, "poses verts 3"], body: BodyModel
) -> Float[Tensor, "poses poses parts"]:
    """The mean distance between each part's vertices in every two poses."""
    shares = body.part_shares
    return (poses[:, None] - poses).norm(dim=-1) @ (shares / shares.sum(0))


def _seeds(apart: Float[Tensor, "samples samples parts"], most: int) -> list[int]:
    """Samples that all differ, the most typical first."""
    capped = apart.clamp_max(GROUPING.farthest_m)
    worst, total = torch.stack([apart.amax(-1), capped.sum(-1)]).cpu().numpy()
    differ = worst > GROUPING.same_part_m
    seeds: list[int] = []
    for sample in total.sum(1).argsort(kind="stable").tolist():
        if differ[sample, seeds].all():
            seeds.append(sample)
    if len(seeds) <= most:
        return seeds
    # The typical one, then each time the sample that is least like those taken.
    taken = seeds[:1]
    while len(taken) < most:
        taken.append(seeds[int(total[seeds][:, taken].min(1).argmax())])
    return taken


def group_samples(
    ordered: Float[Tensor, "samples ordered 3"], body: BodyModel, most: int, apart_m: float = torch.inf
) -> Hypotheses:
    """The most typical sample first. Each part is averaged over the samples that agree on it.

    `apart_m` is the most that they are known to differ. If that is little, the device is not asked again.
    """
    apart = part_distances(ordered, body)
    seeds = [0] if apart_m < GROUPING.same_part_m else _seeds(apart, most)
    agree = (torch.stack([apart[seed] for seed in seeds]) < GROUPING.same_part_m).float()
    votes = (agree @ body.part_shares.T)[..., None]
    places = (votes * ordered).sum(1) / votes.sum(1)
    variance = (votes * (ordered - places[:, None]).square()).sum((1, 3)) / votes.sum((1, 3))
    spreads = (variance + GROUPING.least_spread_m**2 * (1 + 2 / votes.sum((1, 3)))).sqrt()
    return Hypotheses(Anchors(body, places, spreads), agree.mean(1))
