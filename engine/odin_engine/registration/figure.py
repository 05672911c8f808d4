"""Isolating the figure: an even sample of the scan, less its floor, walls, strays and distant objects."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import cKDTree
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.geometry.planes import Slab, fullest_slab, is_support, spread
from odin_engine.registration.pieces import Pieces
from odin_engine.registration.surface import Draw, Surface

FEWEST_POINTS = 200
FEWEST_FACES = 20
TOO_FEW = f"Too few points: a scan needs {FEWEST_POINTS} different points, or {FEWEST_FACES} faces."
PROBE_POINTS = 4000
MOST_SUPPORTS, MOST_OTHER_OBJECTS = 6, 5
AROUND_OBJECT = 0.4


@dataclass(frozen=True)
class Figure:
    """Points in random order, in a working frame where the person is about 1.7 high."""

    origin: Float[np.ndarray, " 3"]
    size: float
    """A point of the scan is `origin + size * point`."""
    points: Float[Tensor, "points 3"]
    normals: Float[Tensor, "points 3"] | None
    supports: tuple[Slab, ...] = ()
    """The floors and walls that were left out, in the scan's frame."""
    was_noisy: bool = False
    """Whether the points were denoised, which leaves them smooth but without fine detail."""

    def resized(self, factor: float) -> "Figure":
        """The same figure, `factor` times as large in the working frame."""
        return replace(self, size=self.size / factor, points=self.points * factor)

    def only(self, kept: Tensor | slice) -> "Figure":
        return replace(
            self, points=self.points[kept], normals=None if self.normals is None else self.normals[kept]
        )


def without_supports(surface: Surface, rng: np.random.Generator) -> tuple[Surface, tuple[Slab, ...]]:
    slabs = []
    for _ in range(MOST_SUPPORTS):
        points = surface.draw(PROBE_POINTS, rng).points
        if len(points) < FEWEST_POINTS:
            break
        slab = fullest_slab(points, rng)
        if not is_support(slab, points):
            break
        slabs.append(slab)
        surface = surface.without(slab.holds(surface.scan.points))
        if np.count_nonzero(surface.weights) < (FEWEST_FACES if surface.is_mesh else FEWEST_POINTS):
            raise OdinError("The scan is flat: there is nothing in it but planes, and no person.")
    return surface, tuple(slabs)


def figure_of(draw: Draw, pieces: Pieces, rng: np.random.Generator, device: torch.device) -> Figure:
    """`pieces` are of the draw's leading points."""
    probe, areas, kept = pieces.points, pieces.areas, pieces.main_group()
    if kept.sum() < FEWEST_POINTS // 2:
        raise OdinError("The scan's points are scattered: they form no surface that could be a person.")
    extents = np.linalg.svd(probe[kept] - probe[kept].mean(0), compute_uv=False)
    if extents[2] < 0.01 * extents[0]:
        raise OdinError("The scan is flat or a line, so it cannot be a person.")

    distance, nearest = cKDTree(probe).query(draw.points)
    order = np.flatnonzero(kept[nearest] & (distance**2 <= np.median(areas) * 4))
    if draw.normals is None:
        # Points from where the cloud is sparse go first, so that any leading part of it is even.
        sparseness = areas[nearest[order]].clip(max=np.quantile(areas[kept], 0.9))
        order = order[np.argsort(rng.exponential(size=len(order)) / sparseness)]
    origin, size = draw.points[order].mean(0), 2 * spread(probe[kept])

    def on_device(rows: np.ndarray) -> Tensor:
        return torch.tensor(rows[order], dtype=torch.float32, device=device)

    normals = None if draw.normals is None else on_device(draw.normals)
    return Figure(origin, size, on_device((draw.points - origin) / size), normals)


def sampled(surface: Surface, count: int, rng: np.random.Generator) -> tuple[Draw, Pieces]:
    draw = surface.draw(count, rng)
    if len(draw.points) < FEWEST_POINTS:
        raise OdinError(f"{TOO_FEW} This one has {len(draw.points)} different points.")
    return draw, Pieces.of(draw.points[:PROBE_POINTS])


def figures_in(
    surface: Surface, count: int, rng: np.random.Generator, device: torch.device
) -> Iterator[Figure]:
    """At most `count` points of the largest object and of what is close to it; then of each object alone."""
    scan = surface.scan
    if len(scan.points) < FEWEST_POINTS and len(scan.faces) < FEWEST_FACES:
        raise OdinError(f"{TOO_FEW} This one has {len(scan.points)} points.")
    surface, supports = without_supports(surface, rng)
    draw, pieces = sampled(surface, count, rng)
    yield replace(figure_of(draw, pieces, rng, device), supports=supports)
    for points in pieces.other_objects()[:MOST_OTHER_OBJECTS]:
        around = surface.without(~surface.near(points, AROUND_OBJECT * spread(points)))
        if np.count_nonzero(around.weights) >= FEWEST_FACES:
            with suppress(OdinError):
                yield replace(figure_of(*sampled(around, count, rng), rng, device), supports=supports)
