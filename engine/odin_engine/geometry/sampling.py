"""Choosing points: on triangles, and evenly from a cloud."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

_FACES_AT_ONCE = 2**13
"""Few enough that their corners stay in the processor's cache."""


def farthest_points(points: Float[Tensor, "*batch points dims"], count: int) -> Int[Tensor, "*batch count"]:
    """Indices of an even subset, starting from point 0. Every prefix of it is even too."""
    points = points - points[..., :1, :]
    squared, ones = points.square().sum(-1, keepdim=True), torch.ones_like(points[..., :1])
    # A row times a column is a squared distance, which makes a step four kernels on a GPU.
    rows, columns = torch.cat([points, squared, ones], -1), torch.cat([-2 * points, ones, squared], -1)
    columns, distance = columns.mT.contiguous(), torch.full_like(squared.mT, torch.inf)
    chosen = [torch.zeros_like(distance[..., :1], dtype=torch.long)]
    for _ in range(count - 1):
        last = rows.gather(-2, chosen[-1].expand(*rows.shape[:-2], 1, rows.shape[-1]))
        distance = torch.minimum(distance, last @ columns)
        chosen.append(distance.max(-1, keepdim=True).indices)
    return torch.cat(chosen, -1)[..., 0, :]


def pick_by_weight(
    weights: Float[np.ndarray, " items"], count: int, rng: np.random.Generator
) -> Int[np.ndarray, " count"]:
    """Indices drawn in proportion to `weights`, stratified so that they clump less, in random order."""
    total = np.cumsum(weights, dtype=np.float64)
    marks = (np.arange(count) + rng.random(count)) * (total[-1] / count)
    return rng.permutation(np.searchsorted(total, marks).clip(max=len(total) - 1))


def face_normals(corners: Float[np.ndarray, "faces 3 3"]) -> Float[np.ndarray, "faces 3"]:
    """Each triangle's normal, twice as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def face_areas(
    points: Float[np.ndarray, "points 3"], faces: Int[np.ndarray, "faces 3"]
) -> Float[np.ndarray, " faces"]:
    areas = np.empty(len(faces))
    for start in range(0, len(faces), _FACES_AT_ONCE):
        chunk = slice(start, start + _FACES_AT_ONCE)
        first, second, third = points.take(faces[chunk].T, 0).astype(float, copy=False)
        (a, b, c), (x, y, z) = (second - first).T, (third - first).T
        areas[chunk] = np.sqrt((b * z - c * y) ** 2 + (c * x - a * z) ** 2 + (a * y - b * x) ** 2) / 2
    return areas


def points_in(
    corners: Float[np.ndarray, "faces 3 3"], rng: np.random.Generator
) -> Float[np.ndarray, "faces 3"]:
    """One uniformly random point in each triangle."""
    return np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), len(corners)), corners)


def distinct(
    points: Float[np.ndarray, "points 3"],
) -> tuple[Int[np.ndarray, " distinct"], Int[np.ndarray, " points"]]:
    """The index and the inverse that `np.unique` gives of rows, five times as fast where X seldom repeats."""
    order = points[:, 0].argsort()
    repeats = np.diff(points[order, 0], prepend=np.nan) == 0
    tied = repeats | np.roll(repeats, -1)
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort(points[rows].T[::-1])]
    repeats[repeats] = (points[order[repeats]] == points[order[np.roll(repeats, -1)]]).all(1)
    inverse = np.empty_like(order)
    inverse[order] = np.cumsum(~repeats) - 1
    return order[~repeats], inverse
