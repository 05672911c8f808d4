"""Joining the vertices that a file format doubled along its UV seams."""

import numpy as np

from ..arrays import Array
from .polygons import Polygons


def first_twins(polygons: Polygons, on_border: Array, traits: list[Array]) -> Array:
    """For each vertex, the first on a border that has the same traits, or else itself.

    Twins stay apart where joining them would collapse an edge, double a face, as on a two-sided card, or put
    two faces on one side of an edge.
    """
    own = np.arange(len(on_border), dtype=np.int32)
    first, border = own.copy(), np.flatnonzero(on_border)
    if not len(border):
        return first
    rows = np.hstack([np.ascontiguousarray(trait[border]).view(np.uint8) for trait in traits])
    _, heads, group = np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], True, True)
    first[border] = border[heads[group]]
    if len(heads) == len(border):
        return first
    joined = np.zeros(len(own), bool)
    joined[first[first != own]] = True
    starts = first[polygons.vertices]
    ends = starts[polygons.next_corners]
    edges = np.flatnonzero(joined[starts] | joined[ends])
    spoilt = edges[
        _repeated(starts[edges] * np.int64(len(own)) + ends[edges]) | (starts[edges] == ends[edges])
    ]
    codes = np.random.default_rng(0).integers(2**62, size=len(own))
    faces = np.flatnonzero(np.logical_or.reduceat(joined[starts], polygons.starts))
    doubled = np.zeros(len(polygons.sizes), bool)
    doubled[faces] = _repeated(np.add.reduceat(codes[starts], polygons.starts)[faces])
    for vertices in (starts[spoilt], ends[spoilt], starts[np.repeat(doubled, polygons.sizes)]):
        joined[vertices] = False
    return np.where(joined[first], first, own)


def _repeated(values: Array) -> Array:
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[group] > 1
