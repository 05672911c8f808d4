"""Points that belong to no surface."""

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.geometry.components import label_components
from odin_engine.geometry.neighbours import Neighbours

LINKS = 12
"""Neighbours. Enough to hold a randomly sampled surface together."""
SLACK = 1.1
"""In neighbourhood radii. Tight, so that a stray just off the surface is not linked to it."""
SPARSEST = 4.0
"""In median neighbourhood radii: a sixteenth of the usual density, which no scanned surface falls to."""
SMALLEST_PIECE = 32
"""Points. As few as can be resampled at all."""


def find_strays(points: Float[Tensor, "points 3"]) -> Bool[Tensor, " points"]:
    """Points in tiny pieces, where two points join if each is near the other and neither is very sparse."""
    distance, near = (part.cpu().numpy() for part in Neighbours(points).query(points, LINKS + 1))
    is_dense = distance[:, -1] < SPARSEST * np.median(distance[:, -1])
    piece = label_components(distance, near, SLACK, np.where(is_dense[:, None] & is_dense[near], np.inf, -1))
    return torch.from_numpy(np.bincount(piece)[piece] < SMALLEST_PIECE).to(points.device)
