"""Colour for the texels that no ray reached: holes in the scan, and the margins around UV islands."""

import numpy as np

from ..arrays import Array


def fill_holes(colours: Array, known: Array) -> Array:
    """Pull and push: an unknown texel of a square image takes the mean of the nearest known ones."""
    size = len(known)
    if size == 1 or known.all():
        return colours

    def block_sums(values: Array) -> Array:
        padded = np.pad(values, ((0, size % 2), (0, size % 2), (0, 0)))
        return padded[::2, ::2] + padded[1::2, ::2] + padded[::2, 1::2] + padded[1::2, 1::2]

    weights = known[..., None].astype(np.float32)
    counts = block_sums(weights)
    coarse = fill_holes(block_sums(colours * weights) / counts.clip(1), counts[..., 0] > 0)
    parents = np.arange(size) // 2
    return np.where(known[..., None], colours, coarse[parents][:, parents])
