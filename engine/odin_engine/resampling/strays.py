"""Points that belong to no surface."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.graphs import as_graph

LINKS = 12
"""Neighbours. Enough to hold a randomly sampled surface together."""
SPARSEST = 4.0
"""In median neighbourhood radii: a sixteenth of the usual density, which no scanned surface falls to."""
SMALLEST_PIECE = 32
"""Points. As few as can be resampled at all."""


def find_strays(points: Float[Tensor, "points 3"]) -> Bool[Tensor, " points"]:
    """Points in tiny pieces, where two points join if each is near the other and neither is very sparse."""
    distance, near = Neighbours(points).query(points, LINKS + 1)
    radius = distance[:, -1]
    radius = radius * (radius < SPARSEST * radius.median())
    linked = distance <= 1.1 * torch.minimum(radius[:, None], radius[near])
    piece = connected_components(as_graph(near, linked.float()), directed=False)[1]
    return torch.from_numpy(np.bincount(piece)[piece] < SMALLEST_PIECE).to(points.device)
