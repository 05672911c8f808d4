"""Neighbour lists as scipy's graphs."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_matrix
from torch import Tensor


def as_graph(near: Int[Tensor, "points near"], weights: Float[Tensor, "points near"]) -> csr_matrix:
    """Links of zero weight are left out."""
    count, links = near.shape
    starts = np.arange(0, count * links + 1, links)
    graph = csr_matrix(
        (weights.cpu().numpy().ravel(), near.cpu().numpy().ravel(), starts), (count, count), copy=True
    )
    graph.eliminate_zeros()
    return graph
