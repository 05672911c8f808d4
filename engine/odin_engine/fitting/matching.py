"""Pairing a body's vertices with a scan's points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.fitting.rows import joined_rows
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
        if len(targets) == 1:
            return targets[0].leading(most_points)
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

    def __getitem__(self, fits: Tensor | slice | list[int]) -> "Target":
        return Target(*(rows[fits] for rows in self._columns()))

    def subset(self, points: Tensor | slice) -> "Target":
        return Target(*(rows[:, points] for rows in self._columns()))

    def leading(self, count: int | None) -> "Target":
        """An even sample, since the points are in random order."""
        return self.subset(slice(count))

    def _columns(self) -> tuple[Tensor, ...]:
        return self.points, self.normals, self.trust, self.valid


def dots(first: Tensor, second: Tensor) -> Tensor:
    """By a product with ones, since a CPU sums along an axis of three slowly."""
    return (first * second) @ _ones(first.device)


@cache
def _ones(device: torch.device) -> Float[Tensor, " 3"]:
    return torch.ones(3, device=device)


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
        heights = dots(gaps, normalize(skin_normals + scan_normals, dim=-1))
        return cls(partners, gaps, heights, dots(skin_normals, scan_normals))

    def weights(self, reach_m: Tensor | float, spacing_m: Tensor | float) -> Float[Tensor, "fits pairs"]:
        """Geman and McClure's: near 1 for a pair well within reach, and near 0 for what is no pair."""
        # A sideways gap is expected up to the spacing of the samples. Past it lies the edge of a hole.
        squared = self.heights.square()
        sideways = (dots(self.gaps, self.gaps) - squared).clamp_min(spacing_m**2).sqrt() - spacing_m
        spread = squared.addcmul(sideways, sideways) / reach_m**2 + 1
        return (self.facing / FULLY_FACING).clamp(0, 1) / spread.square()

    def weighted_heights(self, weights: Float[Tensor, "fits pairs"]) -> Float[Tensor, "fits pairs 2"]:
        """The weights, and the heights times them. Both add up over the pairs at a vertex."""
        return torch.stack([weights, weights * self.heights], -1)


def _nearest_vertices(target: Target, keys: Float[Tensor, "fits verts 6"]) -> Int[Tensor, "fits points"]:
    return Neighbours(keys).nearest(target.keys.expand(len(keys), -1, -1))


def scan_to_skin(target: Target, vertices: Vectors, normals: Vectors) -> Pairs:
    """For each of the scan's points, the nearest vertex by place and normal."""
    vertex = _nearest_vertices(target, match_keys(vertices, normals))
    return Pairs.of(vertex, target.points - gather(vertices, vertex), gather(normals, vertex), target.normals)


def skin_to_scan(target: Target, vertices: Vectors, normals: Vectors) -> Pairs:
    """For each vertex, the nearest of the scan's points by place and normal."""
    point = target.index.nearest(match_keys(vertices, normals))
    return Pairs.of(point, gather(target.points, point) - vertices, normals, gather(target.normals, point))


@dataclass(frozen=True)
class Matches:
    """Which vertex goes with which point: a pair for each point, and then perhaps one for each vertex.

    They outlast a small move of the skin, since a height is as well measured from a neighbour.
    """

    vertices: Int[Tensor, "fits pairs"]
    points: Float[Tensor, "fits pairs 3"]
    normals: Float[Tensor, "fits pairs 3"]
    weights: Float[Tensor, "fits pairs"]

    @classmethod
    def of(
        cls, target: Target, vertices: Vectors, normals: Vectors, skin_weights: Tensor | None
    ) -> "Matches":
        """The points' pairs share a weight of 1. With no `skin_weights`, only they seek a partner."""
        keys = match_keys(vertices, normals)
        own = (
            rows.expand(len(keys), *rows.shape[1:]) for rows in (target.points, target.normals, target.shares)
        )
        groups = [[_nearest_vertices(target, keys), *own]]
        if skin_weights is not None:
            point = target.index.nearest(keys)
            every = torch.arange(point.shape[1], device=point.device).expand_as(point)
            points, facings, trust = (
                gather(rows, point) for rows in (target.points, target.normals, target.trust)
            )
            groups.append([every, points, facings, trust * skin_weights])
        return cls(*joined_rows(groups, 1))

    def pairs(self, vertices: Vectors, normals: Vectors) -> Pairs:
        """Their partners are the vertices."""
        gaps = self.points - gather(vertices, self.vertices)
        return Pairs.of(self.vertices, gaps, gather(normals, self.vertices), self.normals)


def distances_to(target: Target, vertices: Float[Tensor, "verts 3"]) -> Float[Tensor, " verts"]:
    """To the nearest of the discs that one scan's points stand for."""
    points, normals = target.points[0], target.normals[0]
    index = Neighbours(points)
    radius = index.query(points[:256], 5)[0][:, -1].median()
    nearest = index.nearest(vertices)
    gaps = vertices - points.index_select(0, nearest)
    height = dots(gaps, normals.index_select(0, nearest))
    return height.hypot(((dots(gaps, gaps) - height.square()).relu().sqrt() - radius).relu())
