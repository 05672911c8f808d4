"""Points that belong to no surface."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.graphs import as_graph

LINKS = 12
SPARSEST = 4.0
SMALLEST_PIECE = 32


def find_strays(points: Float[Tensor, "points 3"]) -> Bool[Tensor, " points"]:
    """Points in tiny pieces, where two points join if each is near the other and neither is very sparse."""
    distance, near = Neighbours(points).query(points, LINKS + 1)
    radius = distance[:, -1]
    radius = radius * (radius < SPARSEST * radius.median())
    linked = distance <= 1.1 * torch.minimum(radius[:, None], radius[near])
    piece = connected_components(as_graph(near, linked.float()), directed=False)[1]
    return torch.from_numpy(np.bincount(piece)[piece] < SMALLEST_PIECE).to(points.device)
