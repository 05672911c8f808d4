"""Which nodes of a graph, or points of a cloud, hang together."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


def components(edges: Int[np.ndarray, "edges 2"], count: int) -> Int[np.ndarray, " count"]:
    """A label for each node, counting from 0."""
    graph = coo_matrix((np.ones(len(edges), bool), edges.T), (count, count))
    return connected_components(graph, directed=False)[1]


def label_components(
    distances: Float[np.ndarray, "points near"],
    near: Int[np.ndarray, "points near"],
    slack: float,
    longest: np.ndarray,
) -> Int[np.ndarray, " points"]:
    """Neighbours are linked within `slack` times the smaller of their neighbourhoods, and within `longest`.

    The smaller, so that a stray links to nothing while a thinly covered surface holds.
    """
    radii = distances[:, -1]
    linked = distances <= np.minimum(slack * np.minimum(radii[:, None], radii[near]), longest)
    return components(np.stack([np.nonzero(linked)[0], near[linked]]).T, len(near))
