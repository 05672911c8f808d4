"""Linear blend skinning and its exact inverse.

The extension is built with a copy of this file, so it imports only numpy, and gives shapes in words.
"""

import numpy as np


def dense(joints: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """(points, joints), from each point's few joints and their weights."""
    table, points = np.zeros((len(joints), count), np.float32), np.arange(len(joints))
    for slot in range(joints.shape[1]):
        table[points, joints[:, slot]] += weights[:, slot]
    return table


def blend(transforms: np.ndarray, joints: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(points, 3, 4): each point's weighted sum of its joints' transforms, which are (joints, 3, 4)."""
    return (weights[:, None] @ transforms.reshape(-1, 12).take(joints, 0)).reshape(-1, 3, 4)


def pose(blended: np.ndarray, rest: np.ndarray) -> np.ndarray:
    return np.einsum("nab,nb->na", blended[..., :3], rest) + blended[..., 3]


def unpose(blended: np.ndarray, posed: np.ndarray, least_volume: float) -> tuple[np.ndarray, np.ndarray]:
    """The places that skin to `posed`, and the blends' determinants. Under `least_volume` they fall short."""
    x, y, z, shift = blended.transpose(2, 0, 1)
    # Cramer's rule, which is several times as fast as a batched solve.
    inverse = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], 1)
    volumes = np.einsum("na,na->n", inverse[:, 0], x)
    return np.einsum("nab,nb->na", inverse, posed - shift) / volumes.clip(least_volume)[:, None], volumes
