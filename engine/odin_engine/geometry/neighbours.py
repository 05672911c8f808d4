"""Nearest neighbours: the one place where the CPU and a GPU take different routes."""

import torch
from jaxtyping import Float, Int
from scipy.spatial import cKDTree
from torch import Tensor

PAIRS_AT_ONCE = 2**27


class Neighbours:
    """An index over points: a k-d tree on the CPU, and every distance in chunks elsewhere."""

    def __init__(self, points: Float[Tensor, "points dims"]) -> None:
        self.points = points.detach()
        on_cpu = points.device.type == "cpu"
        self.tree = cKDTree(self.points.numpy(), balanced_tree=False, compact_nodes=False) if on_cpu else None

    def query(
        self, queries: Float[Tensor, "*queries dims"], count: int = 1
    ) -> tuple[Float[Tensor, "*queries count"], Int[Tensor, "*queries count"]]:
        """Distances and indices of the `count` nearest points, nearest first."""
        flat = queries.detach().flatten(0, -2)
        if self.tree is None:
            distance, index = exhaustive_nearest(flat, self.points, count)
        else:
            # Threads cost more to start than a small query takes.
            workers = torch.get_num_threads() if len(flat) * count > 20_000 else 1
            distance, index = map(torch.from_numpy, self.tree.query(flat.numpy(), count, workers=workers))
        shape = (*queries.shape[:-1], count)
        return distance.to(queries.dtype).view(shape), index.view(shape)


def exhaustive_nearest(
    queries: Float[Tensor, "queries dims"], points: Float[Tensor, "points dims"], count: int
) -> tuple[Float[Tensor, "queries count"], Int[Tensor, "queries count"]]:
    # Distances by matrix product lose the digits that tell close neighbours apart.
    found = [
        torch.cdist(chunk, points, compute_mode="donot_use_mm_for_euclid_dist").topk(count, largest=False)
        for chunk in queries.split(max(1, PAIRS_AT_ONCE // len(points)))
    ]
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])
