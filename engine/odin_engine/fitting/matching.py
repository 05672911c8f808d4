"""Pairing a body's vertices with a scan's points."""

from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.geometry.neighbours import Neighbours

NORMAL_REACH = 0.035
"""A normal at right angles counts as 1.4 times this far away, which keeps an arm off the ribs."""


class Target:
    """A scan's points with outward normals, and how much each counts."""

    def __init__(
        self,
        points: Float[Tensor, "points 3"],
        normals: Float[Tensor, "points 3"],
        trust: Float[Tensor, " points"],
    ) -> None:
        self.points, self.normals, self.trust = points, normals, trust
        self.keys = match_keys(points, normals)

    @cached_property
    def index(self) -> Neighbours:
        return Neighbours(self.keys)

    def only(self, kept: Tensor | slice) -> "Target":
        return Target(self.points[kept], self.normals[kept], self.trust[kept])


def match_keys(points: Tensor, normals: Tensor) -> Tensor:
    return torch.cat([points, NORMAL_REACH * normals], -1)


@dataclass(frozen=True)
class Pairs:
    """Seen from one side: for each point, or for each vertex, its partner on the other."""

    partners: Tensor
    gaps: Float[Tensor, "pairs 3"]
    """From the vertex to the point."""
    heights: Float[Tensor, " pairs"]
    """Of the scan above the skin. Along the mean of both normals, which is exact on a sphere."""
    facing: Float[Tensor, " pairs"]

    def weights(self, reach: float, spacing: float) -> Float[Tensor, " pairs"]:
        """Near 1 for a pair well within `reach`, and near 0 for one that is probably not a pair."""
        # A sideways gap is expected up to the spacing of the samples. Past it lies the edge of a hole.
        sideways = ((self.gaps.square().sum(-1) - self.heights.square()).relu().sqrt() - spacing).relu()
        return (
            (1 + (self.heights.square() + sideways.square()) / reach**2) ** -2
            * self.facing.clamp(0, 0.7)
            / 0.7
        )


def paired(partners: Tensor, gaps: Tensor, skin_normals: Tensor, scan_normals: Tensor) -> Pairs:
    heights = (gaps * normalize(skin_normals + scan_normals, dim=-1)).sum(-1)
    return Pairs(partners, gaps, heights, (skin_normals * scan_normals).sum(-1))


def from_scan(target: Target, vertices: Float[Tensor, "verts 3"], normals: Float[Tensor, "verts 3"]) -> Pairs:
    vertex = Neighbours(match_keys(vertices, normals)).query(target.keys)[1][:, 0]
    return paired(vertex, target.points - vertices[vertex], normals[vertex], target.normals)


def from_skin(target: Target, vertices: Float[Tensor, "verts 3"], normals: Float[Tensor, "verts 3"]) -> Pairs:
    point = target.index.query(match_keys(vertices, normals))[1][:, 0]
    return paired(point, target.points[point] - vertices, normals, target.normals[point])
