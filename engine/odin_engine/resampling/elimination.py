"""An even subset of a cloud, in time that grows linearly."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours

CROWDING_NEIGHBOURS = 4
"""Crowding falls with the sixth power of distance, so further ones add little."""


def elimination_order(points: Float[Tensor, "points 3"], count: int) -> Int[Tensor, " points"]:
    """An order in which the first `count` points, or any more, are evenly spread.

    Sample elimination in rounds: of the more crowded half, each point that is more crowded than
    its neighbours goes, so that no two close points go at once and leave a hole.
    """
    kept = torch.arange(len(points), device=points.device)
    gone = []
    while len(kept) > count:
        left = points[kept]
        distance, near = Neighbours(left).query(left, min(CROWDING_NEIGHBOURS + 1, len(left)))
        sparseness = distance[:, 1:].clamp_min(1e-12).double().pow(-6).sum(1).neg()
        by_crowding = sparseness.argsort(stable=True)
        rank = by_crowding.argsort()
        tightest = (rank[:, None] <= rank[near]).all(1)
        leaving = by_crowding[: len(left) // 2 + 1]
        leaving = leaving[tightest[leaving]][: len(left) - count]
        gone.append(kept[leaving].flip(0))
        kept = kept[torch.ones_like(tightest).index_fill_(0, leaving, False)]
    return torch.cat([kept, *reversed(gone)])
