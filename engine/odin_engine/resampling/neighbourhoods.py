"""The input cloud as the networks see it: free of any frame or unit."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.eigen import eigh3
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.normals import covariance
from odin_engine.resampling.patches import gather_rows, in_patches

NEIGHBOURS = 16
"""Of each point, itself included, in the graph and in attention. The weights were trained with so many."""
DESCRIPTORS = 12
"""Four lengths of a point's own neighbourhood, and eight of the whole cloud."""


@dataclass(frozen=True)
class CloudGraph:
    """NormalisedCloud points in curve order, their graph, and what their neighbourhoods say of the noise."""

    points: Float[Tensor, "points 3"]
    near: Int[Tensor, "points near"]
    radius: Float[Tensor, "points 1"]
    """The mean distance to the near points: the local unit of every length that a network sees."""
    descriptors: Float[Tensor, "points descriptors"]


def neighbourhood_graph(points: Float[Tensor, "points 3"], thickness: Float[Tensor, " 8"]) -> CloudGraph:
    """`thickness` is the whole cloud's, of which `points` may be a part."""
    index = Neighbours(points)

    def measure(patch: slice) -> tuple[Tensor, ...]:
        distance, near = index.query(points[patch], NEIGHBOURS)
        return (
            near,
            distance.mean(1, keepdim=True),
            torch.cat([_principal_deviations(gather_rows(points, near)), distance[:, 1:2]], 1),
        )

    near, radius, spread = in_patches(points, measure)
    for _ in range(2):
        radius = gather_rows(radius, near).mean(1)
    lengths = torch.cat([spread, thickness.expand(len(points), -1)], 1)
    return CloudGraph(points, near, radius, (lengths / radius).clamp(0.01, 3).log() / 2 + 0.7)


def cloud_thickness(points: Float[Tensor, "points 3"], probes: int = 600) -> Float[Tensor, " 8"]:
    """How thick the cloud's flattest and typical parts are, and how close its points come.

    Seen alone, a thin slab or limb looks like noise; the rest of the cloud tells them apart.
    """
    distance, near = Neighbours(points).query(points[:: max(1, len(points) // probes)], min(96, len(points)))
    shares = points.new_tensor([0.1, 0.5])
    thickness = [
        _principal_deviations(gather_rows(points, near[:, :count]))[:, 0].quantile(shares)
        for count in (24, 96)
    ]
    spacing = [distance[:, :NEIGHBOURS].mean(1).median()[None], distance[:, 1].quantile(shares[:1])]
    return torch.cat(
        [*thickness, *spacing, _quadric_residuals(gather_rows(points, near[:, :NEIGHBOURS])).quantile(shares)]
    )


def _quadric_residuals(groups: Float[Tensor, "points near 3"]) -> Float[Tensor, " points"]:
    """What a quadric leaves of each group's thickness: slight noise, apart from curvature."""
    centred = groups - groups.mean(1, keepdim=True)
    height, u, v = (centred @ eigh3(covariance(groups))[1]).unbind(2)
    basis = torch.linalg.qr(torch.stack([torch.ones_like(u), u, v, u * u, u * v, v * v], 2)).Q
    return (height - (height[:, None] @ basis @ basis.mT)[:, 0]).std(1)


def _principal_deviations(groups: Float[Tensor, "points near 3"]) -> Float[Tensor, "points 3"]:
    """Standard deviations along each group's principal axes, least first."""
    return eigh3(covariance(groups))[0].clamp_min(0).sqrt()


def relative_thickness(thickness: Float[Tensor, " 8"]) -> float:
    """The thickness of the cloud's flattest wide neighbourhoods against its radius: near 0.9 for a fog."""
    return float(thickness[2] / thickness[4])
