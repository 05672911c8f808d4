"""Normals that agree with their neighbours and face outwards."""

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.patches import in_patches

TREE_NEIGHBOURS = 8
"""Enough to join an evenly spread surface, and too few to cross most gaps between two."""
STEEPNESS_COST = 0.2
"""Against 1 for normals at right angles. A link along the normals may cross a thin sheet."""


def orient(
    points: Float[Tensor, "points 3"], normals: Float[Tensor, "points 3"]
) -> Float[Tensor, "points 3"]:
    """Signs are passed along the spanning tree of the surest links."""
    count, index = len(points), Neighbours(points)
    if count <= TREE_NEIGHBOURS:
        return normals

    def agreement(ours: Tensor | slice, theirs: Tensor) -> tuple[Tensor, Tensor]:
        # One normal is mirrored in the plane between the points, which is right across edges and thin sheets.
        link = normalize(points[theirs] - points[ours, None], dim=2, eps=1e-30)
        our_rise, their_rise = (link * normals[ours, None]).sum(2), (link * normals[theirs]).sum(2)
        cosine = (normals[ours, None] * normals[theirs]).sum(2) - 2 * our_rise * their_rise
        return cosine, our_rise.abs() + their_rise.abs()

    def edge_costs(patch: slice) -> tuple[Tensor, Tensor]:
        near = index.query(points[patch], TREE_NEIGHBOURS + 1)[1][:, 1:]
        cosine, steepness = agreement(patch, near)
        # Never zero, which would be no link.
        return near, 1.01 - cosine.abs() + STEEPNESS_COST * steepness

    ours, theirs = minimum_spanning_tree(_as_graph(*in_patches(points, edge_costs))).nonzero()
    ends = torch.from_numpy(np.stack([ours, theirs])).long().to(points.device)
    opposed = (agreement(ends[0], ends[1, :, None])[0][:, 0] < 0).cpu().numpy()
    # With a node for each point and one for its flip, each piece of the tree falls into its two orientations.
    links = np.concatenate([[ours, theirs + count * opposed], [ours + count, theirs + count * ~opposed]], 1)
    doubled = coo_matrix((np.ones(links.shape[1], bool), tuple(links)), (2 * count, 2 * count))
    side = connected_components(doubled, directed=False)[1].reshape(2, count)
    return normals * _outward_signs(points.cpu().numpy(), normals.cpu().numpy(), side).to(normals)


def _outward_signs(points: np.ndarray, normals: np.ndarray, side: np.ndarray) -> Float[Tensor, "points 1"]:
    """Of each piece's two orientations, the one that encloses a positive volume."""
    signs = np.where(side[0] < side[1], 1, -1)
    piece = np.unique(side.min(0), return_inverse=True)[1]
    centres = np.stack([np.bincount(piece, axis) / np.bincount(piece) for axis in points.T], 1)
    volume = np.bincount(piece, signs * (normals * (points - centres[piece])).sum(1))
    return torch.from_numpy(np.where(volume[piece] < 0, -signs, signs))[:, None]


def _as_graph(near: Int[Tensor, "points near"], costs: Float[Tensor, "points near"]) -> csr_matrix:
    count, links = near.shape
    starts = np.arange(0, count * links + 1, links)
    return csr_matrix((costs.cpu().numpy().ravel(), near.cpu().numpy().ravel(), starts), (count, count))
