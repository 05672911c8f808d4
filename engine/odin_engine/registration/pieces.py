"""Which points of a sample belong together."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from odin_engine.geometry.planes import Points, spread, within_reach

LINKS = 8
SMALLEST_PIECE, SMALLEST_OBJECT = 6, 30


@dataclass(frozen=True)
class Pieces:
    points: Points
    piece: Int[np.ndarray, " points"]
    areas: Float[np.ndarray, " points"]
    """The surface that each point stands for."""

    @classmethod
    def of(cls, points: Points) -> "Pieces":
        distance, near = cKDTree(points).query(points, LINKS + 1)
        reach = distance[:, -1]
        # Linked against the denser of the two, so that a stray links to nothing while thin coverage holds.
        linked = distance <= np.minimum(1.5 * np.minimum(reach[:, None], reach[near]), 4 * np.median(reach))
        linked &= (reach < 2.5 * np.median(reach[near], axis=1))[:, None]
        rows = np.nonzero(linked)[0]
        graph = coo_matrix((np.ones(len(rows)), (rows, near[linked])), (len(points),) * 2)
        return cls(points, connected_components(graph, directed=False)[1], reach[near].mean(1) ** 2)

    def main_group(self) -> Bool[np.ndarray, " points"]:
        """The largest piece with those near it: a single view falls apart where one limb hides another."""
        counts = np.bincount(self.piece)
        kept, sizeable = self.piece == counts.argmax(), counts[self.piece] >= SMALLEST_PIECE
        for _ in range(4):
            own, others = self.points[kept], sizeable & ~kept
            near = within_reach(self.points[others], own, 0.6 * spread(own))
            if not near.any():
                break
            kept |= np.isin(self.piece, self.piece[others][near])
        return kept

    def other_objects(self) -> list[Points]:
        """Each sizeable piece alone, the largest first, but not one that is nearly all of the main group."""
        counts, main = np.bincount(self.piece), self.main_group().sum()
        order = np.argsort(-counts, kind="stable")
        return [
            self.points[self.piece == one] for one in order if SMALLEST_OBJECT <= counts[one] < 0.9 * main
        ]
