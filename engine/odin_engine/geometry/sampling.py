"""Choosing points: on triangles, and evenly from a cloud."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor


def farthest_points(points: Float[Tensor, "*batch points dims"], count: int) -> Int[Tensor, "*batch count"]:
    """Indices of an even subset, starting from point 0. Every prefix of it is even too."""
    columns = points.mT.contiguous()
    distance = torch.full_like(points[..., 0], torch.inf)
    chosen = [torch.zeros_like(distance[..., :1], dtype=torch.long)]
    for _ in range(count - 1):
        last = columns.take_along_dim(chosen[-1][..., None], -1)
        distance = torch.minimum(distance, (columns - last).square().sum(-2))
        chosen.append(distance.max(-1, keepdim=True).indices)
    return torch.cat(chosen, -1)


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


def points_in(
    corners: Float[np.ndarray, "faces 3 3"], rng: np.random.Generator
) -> Float[np.ndarray, "faces 3"]:
    """One uniformly random point in each triangle."""
    return np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), len(corners)), corners)
