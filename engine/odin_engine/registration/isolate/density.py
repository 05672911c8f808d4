"""Clouds that are far sparser in some parts than in others, as where a scanner passed only once."""

import numpy as np
from jaxtyping import Bool, Float

from odin_engine.geometry.planes import Points
from odin_engine.geometry.tree import Tree
from odin_engine.registration.isolate.config import ISOLATION


def sparse_points(radii: Float[np.ndarray, " points"]) -> Bool[np.ndarray, " points"]:
    """From the radius of each point's neighbourhood. Strays are among them."""
    return radii > ISOLATION.sparse_radius * np.median(radii)


def thinning(points: Points, rng: np.random.Generator) -> Bool[np.ndarray, " points"] | None:
    """Which points to keep for an even cloud. None if what is sparse is strays, and not a surface."""
    tree = Tree(points)
    radii = tree.query(points, ISOLATION.links + 1)[0][:, -1]
    sparse = sparse_points(radii)
    if sparse.sum() < ISOLATION.fewest_sparse:
        return None
    # Four times the neighbours lie within twice the radius on a plane, and within 1.59 times in a volume.
    inner, outer = tree.query(points[sparse][:1000], 25)[0][:, [6, 24]].T
    if np.median(outer / inner) < ISOLATION.least_growth:
        return None
    chances = ISOLATION.unevenness * (radii / np.median(radii[sparse])) ** 2
    return rng.random(len(points)) < chances
