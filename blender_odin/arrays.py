"""numpy arrays, and their bulk transfer to and from Blender's collections."""

import ctypes
import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


def read(collection: Any, field: str, width: int, dtype: DTypeLike = np.float32) -> Array:
    """A field of every item, as (items, width). Only Blender's own dtype takes its fast path."""
    values = np.empty((len(collection), width), dtype)
    collection.foreach_get(field, values.ravel())
    return values


def write(collection: Any, field: str, values: Array, dtype: DTypeLike = np.float32) -> None:
    collection.foreach_set(field, np.ascontiguousarray(values, dtype).ravel())


def transform(matrix: Array, points: Array) -> Array:
    """Points (..., 3) through one 4 x 4 matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def release_memory() -> None:
    """glibc keeps freed arrays for this thread, where neither other threads nor the engine can use them."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
