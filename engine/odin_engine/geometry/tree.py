"""A k-d tree over a numpy array."""

import sys

import numpy as np
import torch
from jaxtyping import Float, Int

# pykdtree takes 60% of scipy's time, and on Linux it runs on torch's own threads. Its wheel for macOS
# brings a second OpenMP, which aborts a process beside torch's, and that for Windows needs a DLL of its own.
if sys.platform == "linux":
    from pykdtree.kdtree import KDTree
else:
    from scipy.spatial import cKDTree

_LEAF_POINTS = 24
"""The quickest, from one neighbour in six dimensions to sixteen in three."""
_FOUND_FOR_THREADS = 20_000
"""scipy's threads cost more to start than a smaller query takes."""


class Tree:
    def __init__(self, points: Float[np.ndarray, "points dims"]) -> None:
        self._dtype = np.promote_types(points.dtype, np.float32)
        if sys.platform == "linux":
            self._tree = KDTree(self._checked(points), _LEAF_POINTS)
        else:
            self._tree = cKDTree(points, _LEAF_POINTS, balanced_tree=False)

    def query(
        self, queries: Float[np.ndarray, "queries dims"], count: int = 1, reach: float = np.inf
    ) -> tuple[Float[np.ndarray, "queries count"], Int[np.ndarray, "queries count"]]:
        """Distances and indices, nearest first. Beyond `reach` they are infinite and out of range."""
        if sys.platform == "linux":
            bound = reach if np.isfinite(reach) else None
            distance, index = self._tree.query(self._checked(queries), count, distance_upper_bound=bound)
        else:
            workers = torch.get_num_threads() if len(queries) * count > _FOUND_FOR_THREADS else 1
            distance, index = self._tree.query(queries, count, distance_upper_bound=reach, workers=workers)
        return distance.reshape(-1, count), index.astype(np.int64, copy=False).reshape(-1, count)

    def _checked(self, rows: np.ndarray) -> np.ndarray:
        """As scipy does."""
        if not np.isfinite(rows).all():
            raise ValueError("Points must be finite.")
        return np.ascontiguousarray(rows, self._dtype)
