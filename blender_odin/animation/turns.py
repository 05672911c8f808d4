"""Rotations for many frames at once. Quaternions have w first, as Blender's do."""

import numpy as np

from ..arrays import Array


def quaternions_of(axis_angles: Array) -> Array:
    half = np.linalg.norm(axis_angles, axis=-1, keepdims=True) / 2
    return np.concatenate([np.cos(half), axis_angles / 2 * np.sinc(half / np.pi)], axis=-1)


def matrices_of(quaternions: Array) -> Array:
    """They need not be of unit length. Zero is no turn."""
    w, x, y, z = np.moveaxis(np.sqrt(2) * unit(quaternions), -1, 0)
    rows = [
        [1 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 1 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 1 - x * x - y * y],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def quaternions_in(matrices: Array) -> Array:
    """Of (frames, 3 or 4, 3 or 4), whatever their scale."""
    (a, b, c), (d, e, f), (g, h, i) = unscaled(matrices).transpose(1, 2, 0)
    # Each row is the quaternion times one of its parts. That of the largest loses least to rounding.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    quaternions = unit(rows[rows.diagonal().argmax(axis=1), :, np.arange(len(a))])
    return np.where(quaternions[:, :1] < 0, -quaternions, quaternions)


def without_flips(turns: Array) -> Array:
    """A quaternion and its negative are one rotation, but interpolating between them is a full spin."""
    flips = np.cumprod(np.where((turns[1:] * turns[:-1]).sum(axis=1) < 0, -1, 1))
    return turns * np.concatenate([[1], flips])[:, None]


def unscaled(matrices: Array) -> Array:
    return unit(matrices[..., :3, :3].swapaxes(-1, -2)).swapaxes(-1, -2)


def unit(vectors: Array) -> Array:
    """A zero vector stays zero."""
    return vectors / (lengths(vectors) + 1e-30)


def lengths(vectors: Array) -> Array:
    """With a last axis of one."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
