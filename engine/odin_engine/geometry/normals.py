"""Normals of a point cloud."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.eigen import eigh3

PLANE_NEIGHBOURS = 12
"""Two rings around a point: enough to average noise, and few enough to stay on one side of a limb."""


def covariance(groups: Float[Tensor, "points near 3"]) -> Float[Tensor, "points 3 3"]:
    centred = groups - groups.mean(1, keepdim=True)
    return centred.mT @ centred / groups.shape[1]


def plane_normals(neighbourhoods: Float[Tensor, "points near 3"]) -> Float[Tensor, "points 3"]:
    """The direction in which each neighbourhood is thinnest, with an arbitrary sign."""
    return eigh3(covariance(neighbourhoods))[1][..., 0]


def noise_of(neighbourhoods: Float[Tensor, "points near 3"], normals: Float[Tensor, "points 3"]) -> float:
    """A standard deviation, from how far each neighbourhood's first point stands off the next five."""
    heights = ((neighbourhoods[:, 0] - neighbourhoods[:, 1:6].mean(1)) * normals).sum(1)
    return 1.4 * float(heights.abs().median())


def oriented(
    normals: Float[Tensor, "points 3"], outward: Float[Tensor, "points 3"], near: Int[Tensor, "points near"]
) -> Float[Tensor, "points 3"]:
    """`normals`, flipped to agree with a rough guess at `outward` and with their neighbours."""
    own = (normals * outward).sum(-1)
    likeness = (normals[near] * normals[:, None]).sum(-1)
    votes = own
    for _ in range(8):
        votes = (0.15 * own + (likeness * votes[near]).mean(1)).clamp(-1, 1)
    return normals * torch.where(votes < 0, -1.0, 1.0)[:, None]
