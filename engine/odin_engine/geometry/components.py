"""Which points of a cloud hang together, and so which are strays."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components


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
    rows = np.nonzero(linked)[0]
    graph = coo_matrix((np.ones(len(rows), bool), (rows, near[linked])), (len(near),) * 2)
    return connected_components(graph, directed=False)[1]
