"""Laying faces flat as they look along an axis, and finding the texels that they cover.

Blender's own unwrapping needs Edit Mode, which a draft outside the scene cannot enter.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array

_PLANES = np.array(
    [
        [(0, 1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, 0, 1)],
        [(1, 0, 0), (0, 1, 0)],
        [(0, -1, 0), (0, 0, 1)],
        [(1, 0, 0), (0, 0, 1)],
        [(1, 0, 0), (0, -1, 0)],
    ],
    np.float32,
)
"""U and V as seen from +X, +Y, +Z, -X, -Y and -Z. V is up wherever it can be."""
_LEAST_FACING = 0.3
"""The cosine down to which a face may go with its neighbours rather than with its own axis."""
_GAP_TEXELS = 3
"""On each side of a chart."""
_USUAL_COVER = 0.5


@dataclass(frozen=True)
class Texels:
    """A row for each texel that a triangle covers. Where a texel comes twice, the later is inside."""

    triangles: Array
    columns: Array
    rows: Array
    shares: Array
    """Of the triangle's corners."""

    def blend(self, corner_values: Array) -> Array:
        return (self.shares[:, None] @ corner_values.take(self.triangles, 0))[:, 0]


def area_vectors(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def facing(normals: Array) -> Array:
    """(normals, 6): the cosine to each of the six ways."""
    return np.hstack([normals, -normals]) / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)


def seen_from(ways: Array, corners: Array) -> Array:
    """(triangles, 3, 2)."""
    return corners @ _PLANES[ways].swapaxes(-1, -2)


def chart_ways(points: Array, faces: Array) -> Array:
    """Which way to see each face from, so that few charts are small."""
    own = around = area_vectors(points[faces])
    for _ in range(2):
        sums = np.zeros_like(points)
        np.add.at(sums, faces, around[:, None])
        around = sums[faces].sum(axis=1)
    return (facing(around) - 2 * (facing(own) < _LEAST_FACING)).argmax(axis=1)


def pack(faces: Array, ways: Array, flat: Array, texel: float, widest: int) -> tuple[Array, int]:
    """The corners in texels, and the width of a square image that holds them at about this fineness."""
    charts = _charts(faces, ways)
    low, high = (np.full((charts.max() + 1, 2), start) for start in (np.inf, -np.inf))
    np.minimum.at(low, charts, flat.min(axis=1))
    np.maximum.at(high, charts, flat.max(axis=1))
    sides = np.roll(flat, 1, axis=1) - flat
    area = np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0]).sum() / 2
    size = min(widest, 2 ** int(np.ceil(np.log2(np.sqrt(area / _USUAL_COVER) / texel + 16))))
    # Whatever the scale, each chart needs its gaps.
    size = max(size, 2 ** int(np.ceil(np.log2(2 * (2 * _GAP_TEXELS + 1) * np.sqrt(len(low))))))
    scale = size / np.sqrt(max(np.prod(high - low, axis=1).sum(), texel**2))
    while (places := _shelved(np.ceil(scale * (high - low)) + 2 * _GAP_TEXELS, size)) is None:
        scale *= 0.95
    return (scale * (flat - low[charts, None]) + places[charts, None] + _GAP_TEXELS).astype(np.float32), size


def _charts(faces: Array, ways: Array) -> Array:
    """Numbers for the sets of faces that share edges and are seen from one way."""
    ends = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)]).astype(np.int64), axis=0)
    keys = (6 * (ends[0] * (faces.max() + 1) + ends[1]) + ways[:, None]).ravel()
    order = np.argsort(keys)
    pairs = np.stack([order[:-1], order[1:]])[:, np.diff(keys[order]) == 0] // 3
    roots = np.arange(len(faces))
    while (roots[pairs[0]] != roots[pairs[1]]).any():
        np.minimum.at(roots, roots[pairs].max(axis=0), roots[pairs].min(axis=0))
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return np.unique(roots, return_inverse=True)[1]


def _shelved(boxes: Array, size: int) -> Array | None:
    """Where each box goes, the tallest first, or None if they do not fit."""
    places, left, floor, ceiling = np.empty_like(boxes), size, 0, 0
    order = np.argsort(-boxes[:, 1], kind="stable")
    for box, (width, height) in zip(order.tolist(), boxes[order].tolist(), strict=True):
        if left + width > size:
            left, floor, ceiling = 0, ceiling, ceiling + height
        if width > size or ceiling > size:
            return None
        places[box], left = (left, floor), left + width
    return places


def cells_of_boxes(spans: Array) -> tuple[Array, Array, Array]:
    """For every cell of boxes of these widths and heights: its box, and its column and row in that."""
    counts = spans.prod(axis=1)
    numbers = np.arange(counts.sum(), dtype=np.int32) - np.repeat(
        (np.cumsum(counts) - counts).astype(np.int32), counts
    )
    rows, columns = np.divmod(numbers, np.repeat(spans[:, 0], counts))
    return np.repeat(np.arange(len(spans)), counts), columns, rows


def covered(corners: Array, size: int, margin: float = 0) -> Texels:
    """The texels of a square image in these triangles, which are in texels, or within `margin` of them."""
    low = np.ceil(corners.min(axis=1) - margin - 0.5).clip(0, size).astype(np.int32)
    spans = np.floor(corners.max(axis=1) + margin + 0.5).clip(0, size).astype(np.int32) - low
    owners, *steps = cells_of_boxes(spans.clip(0))
    columns, rows = (step.astype(np.float32)[:, None] for step in steps)
    starts = np.roll(corners, -1, axis=1) - (low[:, None] + 0.5).astype(np.float32)
    sides = np.roll(corners, -2, axis=1) - np.roll(corners, -1, axis=1)
    origins = sides[..., 1] * starts[..., 0] - sides[..., 0] * starts[..., 1]
    # Twice the area between the texel and each side.
    areas = origins.take(owners, 0) + sides[..., 0].take(owners, 0) * rows
    areas -= sides[..., 1].take(owners, 0) * columns
    insets = areas / np.linalg.norm(sides, axis=2).clip(1e-9).take(owners, 0)
    inset = np.minimum(np.minimum(insets[:, 0], insets[:, 1]), insets[:, 2])
    kept = np.concatenate([np.flatnonzero((inset >= -margin) & (inset < 0)), np.flatnonzero(inset >= 0)])
    shares, owners = areas.take(kept, 0).clip(1e-9), owners[kept]
    shares /= (shares @ np.ones(3, np.float32))[:, None]
    return Texels(owners, low[owners, 0] + steps[0][kept], low[owners, 1] + steps[1][kept], shares)
