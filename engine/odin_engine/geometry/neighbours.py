"""Nearest neighbours: the one place where the CPU and a GPU take different routes."""

from collections.abc import Sequence
from functools import cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.tree import Tree

PAIRS_AT_ONCE = 2**26
"""A quarter of a gigabyte of distances on a GPU."""
MOST_WITHOUT_TREE = 100_000
"""Comparing every pair is quadratic, so a larger set gets a tree even beside a GPU."""
_GRID = 512
"""Steps from a set's centre to its edge. Sums of their products stay under 2**24 in up to 16 dimensions."""

Queries = Float[Tensor, "sets queries dims"]


class Neighbours:
    """An index over a set of points, or over each of a batch of sets, each asked by its row of queries."""

    def __init__(self, points: Float[Tensor, "*sets points dims"]) -> None:
        self.sets = points.detach().reshape(-1, *points.shape[-2:])
        wants_trees = self.sets.device.type == "cpu" or self.sets.shape[1] > MOST_WITHOUT_TREE
        self._search = _Trees(self.sets) if wants_trees else AllPairs(self.sets)

    def query(
        self, queries: Float[Tensor, "*queries dims"], count: int = 1
    ) -> tuple[Float[Tensor, "*queries count"], Int[Tensor, "*queries count"]]:
        """Distances and indices of the `count` nearest points, nearest first."""
        distance, index = self._search.query(self._by_set(queries), count)
        return distance.view(*queries.shape[:-1], count), index.view(*queries.shape[:-1], count)

    def nearest(self, queries: Float[Tensor, "*queries dims"]) -> Int[Tensor, "*queries"]:
        """Half the work on a GPU, where it may be further than the nearest by 0.1% of the set's radius."""
        return self._search.nearest(self._by_set(queries)).view(queries.shape[:-1])

    def _by_set(self, queries: Tensor) -> Queries:
        return queries.detach().reshape(len(self.sets), -1, queries.shape[-1])


class _Trees:
    def __init__(self, sets: Float[Tensor, "sets points dims"]) -> None:
        self.trees = [*map(Tree, sets.cpu().numpy())]

    def query(self, queries: Queries, count: int) -> tuple[Tensor, Tensor]:
        found = [tree.query(row, count) for tree, row in zip(self.trees, queries.cpu().numpy(), strict=True)]
        distance, index = (_joined([*map(torch.from_numpy, part)], 0) for part in zip(*found, strict=True))
        return distance.to(queries), index.to(queries.device)

    def nearest(self, queries: Queries) -> Tensor:
        return self.query(queries, 1)[1]


class AllPairs:
    """Squared distances as matrix products in single precision, with nothing read back from the device."""

    def __init__(self, sets: Float[Tensor, "sets points dims"]) -> None:
        self.sets, self.centre = sets, sets.mean(1, keepdim=True)
        self.centred = sets - self.centre

    def nearest(self, queries: Queries) -> Int[Tensor, "sets queries"]:
        found = [
            torch.baddbmm(self._squared_lengths, chunk, self.centred.mT, alpha=-2).argmin(-1)
            for chunk in self._chunks(queries - self.centre)
        ]
        return _joined(found, 1)

    def query(self, queries: Queries, count: int) -> tuple[Tensor, Tensor]:
        """One product would lose the digits that tell close neighbours apart, so there are two.

        The first is between places rounded to a grid, and whole numbers cancel exactly. The second adds
        what the rounding left out, which is a thousandth of the size and errs that much less.
        """
        scale, coarse, fine = self._on_grid
        places = (queries - self.centre) * scale
        whole = places.round()
        squared = whole.square().sum(-1, keepdim=True)
        found = []
        for rows in self._chunks(torch.cat([squared, torch.ones_like(squared), whole, places - whole], -1)):
            ranks = (rows[..., : coarse.shape[1]] @ coarse).baddbmm_(rows[..., 1:], fine)
            found.append(ranks.argmin(-1, True) if count == 1 else ranks.topk(count, largest=False).indices)
            del ranks
        index = _joined(found, 1)
        return (gather(self.sets, index) - queries[:, :, None]).norm(dim=-1), index

    @cached_property
    def _squared_lengths(self) -> Float[Tensor, "sets 1 points"]:
        return self.centred.square().sum(-1)[:, None]

    @cached_property
    def _on_grid(self) -> tuple[Tensor, Tensor, Tensor]:
        """The grid's steps in a unit of length, and the right sides of the two products."""
        scale = _GRID / self.centred.abs().amax((1, 2), keepdim=True).clamp_min(1e-30)
        places = self.centred.mT * scale
        whole = places.round()
        rest, squared = places - whole, whole.square().sum(1, keepdim=True)
        coarse = torch.cat([torch.ones_like(squared), squared, -2 * whole], 1)
        return scale, coarse, torch.cat([((whole + places) * rest).sum(1, True), -2 * rest, -2 * places], 1)

    def _chunks(self, rows: Tensor) -> Sequence[Tensor]:
        return rows.split(max(1, PAIRS_AT_ONCE // self.sets.shape[:2].numel()), 1)


def _joined(parts: list[Tensor], dim: int) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)


def gather(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[b, index[b]]` for every b. A single row serves every b."""
    if len(rows) == 1:
        return rows[0].index_select(0, index.flatten()).unflatten(0, index.shape)
    batch = torch.arange(len(rows), device=rows.device).view(-1, *[1] * (index.ndim - 1))
    return rows[batch, index]
