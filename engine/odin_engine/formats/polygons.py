"""Faces with any number of corners."""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from jaxtyping import Int

from odin_engine.formats.parts import check_complete

Triangles = Int[np.ndarray, "faces 3"]


def fan_triangles(polygons: Iterable[Sequence[int]] | np.ndarray) -> Triangles:
    """Each polygon as a fan about its first corner, in the polygons' order."""
    if isinstance(polygons, np.ndarray) and polygons.ndim == 2:
        fan = [corner for last in range(2, polygons.shape[1]) for corner in (0, last - 1, last)]
        return polygons[:, fan].reshape(-1, 3).astype(np.int64, copy=False)
    fans = array("q")
    for corners in polygons:
        for last in range(2, len(corners)):
            fans.extend((int(corners[0]), int(corners[last - 1]), int(corners[last])))
    return np.array(fans, np.int64).reshape(-1, 3)


def counted_faces(rows: Sequence[str], start: int = 0) -> Triangles:
    """From rows that hold, from their word `start` on, a count of corners, the corners, and anything else."""
    if rows:
        # Most scans are all triangles, which numpy reads ten times as fast.
        with suppress(ValueError):
            numbers = np.loadtxt(rows, np.int64, usecols=range(start, start + 4), ndmin=2)
            if (numbers[:, 0] == 3).all():
                return numbers[:, 1:].copy()
    return fan_triangles(_counted_corners(row.split()[start:]) for row in rows)


def _counted_corners(words: Sequence[str]) -> list[int]:
    count = int(words[0])
    check_complete(len(words) - 1, count, "corners in a face")
    return [int(corner) for corner in words[1 : 1 + count]]


def padded(polygons: list[list[int]]) -> Int[np.ndarray, "polygons widest"]:
    widest = max(map(len, polygons), default=3)
    return np.array([row + [-1] * (widest - len(row)) for row in polygons], np.int64).reshape(-1, widest)
