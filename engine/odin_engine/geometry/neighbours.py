"""Nearest neighbours: the one place where the CPU and a GPU take different routes."""

import torch
from jaxtyping import Float, Int
from scipy.spatial import cKDTree
from torch import Tensor

_LEAF_POINTS = 32
"""The quickest for the fit's queries, which have six dimensions."""
PAIRS_AT_ONCE = 2**26
"""Half a gigabyte of distances on a GPU."""
MOST_WITHOUT_TREE = 100_000
"""Comparing every pair is quadratic, so a larger set gets a tree even beside a GPU."""


class Neighbours:
    """An index over a set of points, or over each of a batch of sets."""

    def __init__(self, points: Float[Tensor, "*sets points dims"]) -> None:
        self.sets = points.detach().reshape(-1, *points.shape[-2:])
        planted = self.sets.cpu().unbind() if _wants_trees(self.sets) else ()
        self.trees = [cKDTree(one.numpy(), _LEAF_POINTS, balanced_tree=False) for one in planted]

    def query(
        self, queries: Float[Tensor, "*queries dims"], count: int = 1
    ) -> tuple[Float[Tensor, "*queries count"], Int[Tensor, "*queries count"]]:
        """Distances and indices of the `count` nearest points, nearest first.

        With several sets, each row of `queries` asks its own.
        """
        rows = queries.detach().reshape(len(self.sets), -1, queries.shape[-1])
        if self.trees:
            # Threads cost more to start than a small query takes.
            workers = torch.get_num_threads() if rows.shape[1] * count > 20_000 else 1
            found = [
                tree.query(row, count, workers=workers)
                for tree, row in zip(self.trees, rows.cpu().numpy(), strict=True)
            ]
            distance, index = (
                torch.stack([*map(torch.from_numpy, part)]) for part in zip(*found, strict=True)
            )
        else:
            distance, index = exhaustive_nearest(rows, self.sets, count)
        shape = (*queries.shape[:-1], count)
        return distance.to(queries).view(shape), index.to(queries.device).view(shape)


def _wants_trees(sets: Float[Tensor, "sets points dims"]) -> bool:
    return sets.device.type == "cpu" or sets.shape[1] > MOST_WITHOUT_TREE


def exhaustive_nearest(
    queries: Float[Tensor, "sets queries dims"], points: Float[Tensor, "sets points dims"], count: int
) -> tuple[Float[Tensor, "sets queries count"], Int[Tensor, "sets queries count"]]:
    # By a matrix product, which in single precision loses the digits that tell close neighbours apart.
    columns = points.double().mT
    lengths, found = columns.square().sum(1, keepdim=True), []
    for chunk in queries.double().split(max(1, PAIRS_AT_ONCE // lengths.numel()), 1):
        ranks = torch.baddbmm(lengths, chunk, columns, alpha=-2)
        found.append(
            ranks.argmin(-1, keepdim=True) if count == 1 else ranks.topk(count, largest=False).indices
        )
    index = torch.cat(found, 1)
    return (gather(points, index) - queries[:, :, None]).norm(dim=-1), index


def gather(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[b, index[b]]` for every b. A single row serves every b."""
    batch = torch.arange(len(rows), device=rows.device).view(-1, *[1] * (index.ndim - 1))
    return rows[batch, index]
