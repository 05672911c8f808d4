"""Even triangles for a filling, whose border belongs to the scan and stays as it is."""

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.vectors import dots, unit
from odin_engine.rigging.triangles import (
    Faces,
    Points,
    adjacency,
    among,
    edge_keys,
    edge_lengths,
    half_edges,
    mask_of,
    twin_edges,
)

LONGEST_EDGE_M = 0.018
"""Fine enough to bend at a joint without facets."""
MOST_ROUNDS = 16
"""Each halves about one edge of each long triangle, which brings a metre down to the limit."""


def _quads(faces: Faces, twins: np.ndarray) -> Int[np.ndarray, "4 edges"]:
    """Each edge's start and end, and the corners opposite it on its left and on its right."""
    (left, right), (at, other) = (twins // 3).T, (twins % 3).T
    return np.array([faces[left, at], faces[left, at - 2], faces[left, at - 1], faces[right, other - 1]])


def _independent(twins: np.ndarray, urgency: Float[np.ndarray, " edges"], count: int) -> np.ndarray:
    """The edges with a positive urgency that are the most urgent in both their faces."""
    order = np.flatnonzero(urgency > 0)
    order = order[np.argsort(urgency[order])]
    first = np.full(3 * count, -1)
    first[twins[order]] = np.arange(len(order))[:, None]
    return order[(first.reshape(-1, 3).max(1)[twins[order] // 3] == np.arange(len(order))[:, None]).all(1)]


def _overused(faces: Faces, taken: np.ndarray) -> Int[np.ndarray, "edges 2"]:
    """Two opposite half edges of each edge that more than two faces share. Halving them sets them free."""
    starts, ends = half_edges(faces).T
    keys, which, uses = np.unique(edge_keys(starts, ends), return_inverse=True, return_counts=True)
    uses += np.searchsorted(taken, keys, "right") - np.searchsorted(taken, keys)
    twins = np.full((len(keys), 2), -1)
    twins[which, (starts < ends).astype(int)] = np.arange(len(starts))
    twins = twins[(uses > 2) & (twins >= 0).all(1)]
    return twins[_independent(twins, np.ones(len(twins)), len(faces))]


def _flipped(points: Points, faces: Faces, shaped: np.ndarray, taken: np.ndarray) -> Faces:
    """Toward a Delaunay triangulation."""
    faces = faces.copy()
    for _ in range(3):
        twins = twin_edges(faces)
        quads = _quads(faces, twins)
        free = ~shaped[quads].all(0) & ~among(edge_keys(*quads[:2]), taken)
        twins, quads = twins[free], quads[:, free]
        a, b, c, d = points[quads]
        excess = -dots(unit(a - c), unit(b - c)) - dots(unit(a - d), unit(b - d)) - 0.02
        chosen = _independent(twins, excess * (quads[2] != quads[3]), len(faces))
        keys, first = np.unique(edge_keys(*quads[2:, chosen]), return_index=True)
        edges = half_edges(faces)
        existing = edge_keys(*edges[mask_of(quads[2:, chosen], len(points))[edges].all(1)].T)
        chosen = chosen[first[~np.isin(keys, existing) & ~among(keys, taken)]]
        if not len(chosen):
            break
        a, b, c, d = quads[:, chosen]
        faces[twins[chosen, 0] // 3] = np.column_stack([c, a, d])
        faces[twins[chosen, 1] // 3] = np.column_stack([d, b, c])
    return faces


def remeshed(
    values: Float[np.ndarray, "points columns"],
    faces: Faces,
    shaped: Bool[np.ndarray, " points"],
    taken: Int[np.ndarray, " edges"],
) -> tuple[Float[np.ndarray, "more columns"], Faces]:
    """Long edges are halved, and the new vertices appended, with the mean `values` of their ends.

    `taken` is the sorted keys of the half edges around the filling. The first three values are the place.
    Vertices that are not between `shaped` ones relax into a membrane.
    """
    fixed = np.ones(len(values), bool)
    for _ in range(MOST_ROUNDS):
        if not len(twins := _overused(faces, taken)):
            faces = _flipped(values[:, :3], faces, shaped, taken)
            links = adjacency(half_edges(faces), 1.0, len(values))[~fixed]
            for _ in range(4):
                values[~fixed, :3] = links @ values[:, :3] / np.asarray(links.sum(1))
            twins = twin_edges(faces)
            excess = edge_lengths(values[:, :3], _quads(faces, twins)[:2].T) - LONGEST_EDGE_M
            if not len(twins := twins[_independent(twins, excess, len(faces))]):
                break
        (a, b, c, d), middle = _quads(faces, twins), len(values) + np.arange(len(twins))
        faces[twins[:, 0] // 3] = np.column_stack([a, middle, c])
        faces[twins[:, 1] // 3] = np.column_stack([b, middle, d])
        faces = np.vstack([faces, np.column_stack([middle, b, c]), np.column_stack([middle, a, d])])
        values = np.vstack([values, (values[a] + values[b]) / 2])
        shaped, fixed = (np.concatenate([mask, shaped[a] & shaped[b]]) for mask in (shaped, fixed))
    return values, faces
