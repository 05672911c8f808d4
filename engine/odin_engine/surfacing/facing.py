"""Which side of a cloud is out. The body tells where the cloud lies on it, and neighbours pass that on."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_matrix, diags
from scipy.sparse.linalg import cg
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import dots, unit
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.triangles import Points

ON_BODY_M = 0.02
"""The body's say fades over this distance from it."""
BODY_SAY, OWN_SAY = 0.5, 0.01
"""Beside a neighbour's 1. The normal's own sign decides only on what stands far off, as a helmet does."""


def turned_outward(
    points: Points, normals: Points, neighbours: Int[np.ndarray, "points k"], body: FittedBody
) -> Points:
    skin = np.flatnonzero(body.exposed)
    gaps, nearest = cKDTree(body.posed[skin]).query(points)
    say = BODY_SAY * np.exp(-((gaps / ON_BODY_M) ** 2))
    votes = say * dots(normals, body.normals[skin[nearest]]) + OWN_SAY * np.exp(-say / OWN_SAY)
    start, end = np.repeat(np.arange(len(points)), neighbours.shape[1]), neighbours.ravel()
    # Mirrored in the plane between the two, so that the sides of a thin part count as opposite.
    along = unit(points[end] - points[start])
    agreement: Float[np.ndarray, " links"] = dots(normals[start], normals[end]) - 2 * dots(
        normals[start], along
    ) * dots(normals[end], along)
    links = coo_matrix((agreement**3 / 2, (start, end)), (len(points),) * 2).tocsr()
    links += links.T
    degrees = abs(links) @ np.ones(len(points)) + say + OWN_SAY
    signs = cg(diags(degrees) - links, votes, rtol=1e-3, maxiter=200, M=diags(1 / degrees))[0]
    return normals * np.where(signs < 0, -1, 1)[:, None]
