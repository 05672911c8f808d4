"""Pairing a body's vertices with a scan's points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.geometry.neighbours import Neighbours, gather

NORMAL_REACH_M = 0.035
"""A normal at right angles counts as 1.4 times this far away, which keeps an arm off the ribs."""
FULLY_FACING = 0.7
"""The cosine, 45 degrees, up to which a pair's normals may differ at no cost, as on folds."""

Vectors = Float[Tensor, "fits verts 3"]


@dataclass(frozen=True)
class Target:
    """For each fit, a scan's points with outward normals. A single row serves every fit."""

    points: Float[Tensor, "fits points 3"]
    normals: Float[Tensor, "fits points 3"]
    trust: Float[Tensor, "fits points"]
    """How likely each point is to be the person."""
    valid: Bool[Tensor, "fits points"]
    """False for the repeats that pad a short scan's row."""

    @classmethod
    def of(cls, points: Tensor, normals: Tensor, trust: Tensor) -> "Target":
        """Of one scan."""
        return cls(points[None], normals[None], trust[None], torch.ones_like(trust[None], dtype=torch.bool))

    @classmethod
    def stack(cls, targets: Sequence["Target"], most_points: int) -> "Target":
        """A row for each scan. Short ones are padded with repeats, which change nobody's nearest point."""
        counts = [min(most_points, target.points.shape[1]) for target in targets]
        places = torch.arange(max(counts), device=targets[0].points.device)
        rows = [
            (*target.subset(places % count)._columns()[:3], places[None] < count)
            for target, count in zip(targets, counts, strict=True)
        ]
        return cls(*map(torch.cat, zip(*rows, strict=True)))

    @cached_property
    def keys(self) -> Float[Tensor, "fits points 6"]:
        return match_keys(self.points, self.normals)

    @cached_property
    def index(self) -> Neighbours:
        return Neighbours(self.keys)

    @cached_property
    def weights(self) -> Float[Tensor, "fits points"]:
        return self.trust * self.valid

    @cached_property
    def shares(self) -> Float[Tensor, "fits points"]:
        return self.weights / self.weights.sum(1, keepdim=True)

    def __getitem__(self, fits: Tensor | list[int]) -> "Target":
        return Target(*(rows[fits] for rows in self._columns()))

    def subset(self, points: Tensor | slice) -> "Target":
        return Target(*(rows[:, points] for rows in self._columns()))

    def leading(self, count: int | None) -> "Target":
        """An even sample, since the points are in random order."""
        return self.subset(slice(count))

    def _columns(self) -> tuple[Tensor, ...]:
        return self.points, self.normals, self.trust, self.valid


def match_keys(points: Tensor, normals: Tensor) -> Tensor:
    return torch.cat([points, NORMAL_REACH_M * normals], -1)


@dataclass(frozen=True)
class Pairs:
    """Seen from one side: for each point, or for each vertex, its partner on the other."""

    partners: Int[Tensor, "fits pairs"]
    gaps: Float[Tensor, "fits pairs 3"]
    """From the vertex to the point."""
    heights: Float[Tensor, "fits pairs"]
    """Of the scan above the skin. Along the mean of both normals, which is exact on a sphere."""
    facing: Float[Tensor, "fits pairs"]

    @classmethod
    def of(cls, partners: Tensor, gaps: Tensor, skin_normals: Tensor, scan_normals: Tensor) -> "Pairs":
        heights = (gaps * normalize(skin_normals + scan_normals, dim=-1)).sum(-1)
        return cls(partners, gaps, heights, (skin_normals * scan_normals).sum(-1))

    def weights(self, reach_m: Tensor | float, spacing_m: float) -> Float[Tensor, "fits pairs"]:
        """Geman and McClure's: near 1 for a pair well within reach, and near 0 for what is no pair."""
        # A sideways gap is expected up to the spacing of the samples. Past it lies the edge of a hole.
        sideways = ((self.gaps.square().sum(-1) - self.heights.square()).relu().sqrt() - spacing_m).relu()
        robust = (1 + (self.heights.square() + sideways.square()) / reach_m**2) ** -2
        return robust * self.facing.clamp(0, FULLY_FACING) / FULLY_FACING

    def weighted_heights(self, weights: Float[Tensor, "fits pairs"]) -> Float[Tensor, "fits pairs 2"]:
        """The weights, and the heights times them. Both add up over the pairs at a vertex."""
        return torch.stack([weights, weights * self.heights], -1)


def scan_to_skin(target: Target, vertices: Vectors, normals: Vectors) -> Pairs:
    """For each of the scan's points, the nearest vertex by place and normal."""
    keys = target.keys.expand(len(vertices), -1, -1)
    vertex = Neighbours(match_keys(vertices, normals)).query(keys)[1][..., 0]
    return Pairs.of(vertex, target.points - gather(vertices, vertex), gather(normals, vertex), target.normals)


def skin_to_scan(target: Target, vertices: Vectors, normals: Vectors) -> Pairs:
    """For each vertex, the nearest of the scan's points by place and normal."""
    point = target.index.query(match_keys(vertices, normals))[1][..., 0]
    return Pairs.of(point, gather(target.points, point) - vertices, normals, gather(target.normals, point))


def distances_to(target: Target, vertices: Float[Tensor, "verts 3"]) -> Float[Tensor, " verts"]:
    """To the nearest of the discs that one scan's points stand for."""
    points, normals = target.points[0], target.normals[0]
    index = Neighbours(points)
    radius = index.query(points[:256], 5)[0][:, -1].median()
    distance, nearest = (rows[:, 0] for rows in index.query(vertices))
    height = ((vertices - points[nearest]) * normals[nearest]).sum(1)
    return height.hypot(((distance.square() - height.square()).relu().sqrt() - radius).relu())
