"""Splats as the points that depth cameras all around them would see.

A splat's centre need not lie on the surface, nor its colour show there: only the blend along a ray does. So
each splat is scattered as opaque dust, as much as hides what it would, and the nearest grain wins a pixel.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array, read, transform
from ..errors import UserError
from ..scene.splats import LOG_SCALE, OPACITY_LOGIT, ROTATION
from ..splats.binding import AXES
from ..work import Progress, Work

GRAIN_M, GRAINS_ACROSS = 0.0015, 3
"""A point has the mean colour of so many grains, squared."""
HIDDEN_SHARE = 0.3
"""The surface is where this much of the view is hidden. At a half, shiny skin, which is sheer, caves in."""
MOST_GRAINS = 8_000_000
"""About 400 MB. Beyond it, grains grow."""
FEWEST_GRAINS = 10_000
"""They would hide no more than a hand does."""
LARGEST_SPLAT_M = 0.05
"""A wider one is haze."""
STEEPEST = 1.3
"""In depth over distance. A camera that only grazes the surface sees the fuzz above it."""
VIEWS = np.array([way for way in product((-1, 0, 1), repeat=3) if np.count_nonzero(way) in (1, 3)])
"""Toward the faces and the corners of a cube."""


@dataclass(frozen=True)
class Gaussians:
    centres: Array
    axes: Array
    """(splats, 3, 3), with columns as long as the deviations."""
    opacities: Array
    colours: Array
    """In sRGB, in which splats blend."""

    @classmethod
    def of(cls, mesh: Any, matrix: Array, colours: Array) -> "Gaussians":
        """A rigged copy's are at rest."""

        def layer(name: str, field: str, width: int) -> Array:
            return read(mesh.attributes[name].data, field, width)

        axes = _matrices(layer(ROTATION, "value", 4)) * np.exp(layer(LOG_SCALE, "vector", 3))[:, None]
        if all(name in mesh.attributes for name in AXES):
            x, y = (layer(name, "vector", 3) for name in AXES)
            turns = np.stack([x, np.cross(np.cross(x, y), x), np.cross(x, y)], axis=2)
            axes = turns / np.linalg.norm(turns, axis=1, keepdims=True).clip(1e-30) @ axes
        opacities = 0.5 + 0.5 * np.tanh(layer(OPACITY_LOGIT, "value", 1)[:, 0] / 2)
        return cls(transform(matrix, read(mesh.vertices, "co", 3)), matrix[:3, :3] @ axes, opacities, colours)

    def rows(self, rows: Array) -> "Gaussians":
        return Gaussians(*(values[rows] for values in vars(self).values()))


def seen_points(splats: Gaussians) -> Work[tuple[Array, ...]]:
    """Points, their colours, and a splat that each lies in. In metres."""
    rng, axes = np.random.default_rng(0), np.nan_to_num(splats.axes).astype(np.float32)
    # What a splat covers, seen along a direction, is as long as this times the direction.
    shadows = 2 * np.pi * np.cross(axes[..., [1, 2, 0]], axes[..., [2, 0, 1]], axis=1)
    widest = np.linalg.norm(shadows, axis=1).max(axis=1)
    # Grains overlap, so a dense splat needs more than its share.
    cover = np.nan_to_num(widest * splats.opacities * (1 + splats.opacities))
    cover[np.linalg.norm(axes, axis=1).max(axis=1) > LARGEST_SPLAT_M] = 0
    grain = max(GRAIN_M, float(np.sqrt(cover.sum() / MOST_GRAINS)))
    owners = np.repeat(np.arange(len(cover), dtype=np.int32), rng.poisson(cover / grain**2))
    if len(owners) < FEWEST_GRAINS:
        raise UserError("The splats are too small or too faint to show a surface.")
    dust, lots = splats.centres.astype(np.float32)[owners], rng.random(len(owners), np.float32)
    for axis in range(3):
        yield Progress("Scattering the splats", axis / 3)
        dust += axes[..., axis][owners] * rng.standard_normal((len(owners), 1), np.float32)
    views = []
    for number, way in enumerate(VIEWS / np.linalg.norm(VIEWS, axis=1, keepdims=True)):
        yield Progress("Looking at the splats", number / len(VIEWS))
        shown = np.flatnonzero(lots < (np.linalg.norm(way @ shadows, axis=1) / widest.clip(1e-30))[owners])
        points, grains, kept = _photograph(dust[shown], way, grain)
        seen = owners[shown[grains]]
        views.append((points, _without_speckle(splats.colours[seen], kept), seen[:, seen.shape[1] // 2]))
    return tuple(map(np.concatenate, zip(*views, strict=True)))


def _photograph(dust: Array, way: Array, grain: float) -> tuple[Array, Array, Array]:
    """Points, the grains that each was made of from near to far, and which pixels they are."""
    frame = np.linalg.svd(way[None])[2][[1, 2, 0]].astype(np.float32)
    frame[2] = way
    places = frame @ dust.T / np.float32(grain)
    low = places.min(axis=1, keepdims=True)
    columns, rows, depths = (places - low).astype(np.int32)
    width, height = (int(each.max()) // GRAINS_ACROSS + 1 for each in (columns, rows))
    empty = np.iinfo(np.int64).max
    nearest = np.full((width * GRAINS_ACROSS, height * GRAINS_ACROSS), empty)
    np.minimum.at(
        nearest.ravel(),
        columns * nearest.shape[1] + rows,
        depths.astype(np.int64) << 32 | np.arange(len(dust)),
    )
    blocks = nearest.reshape(width, GRAINS_ACROSS, height, GRAINS_ACROSS).swapaxes(1, 2)
    blocks = np.sort(blocks.reshape(width, height, -1))
    front = blocks[..., int(HIDDEN_SHARE * GRAINS_ACROSS**2)]
    around = sliding_window_view(np.pad(front >> 32, 1, "edge"), (3, 3))
    depth = np.median(around, axis=(2, 3))
    slopes = np.hypot(*np.gradient(depth, GRAINS_ACROSS))
    kept = (front != empty) & (depth < empty >> 32) & (slopes < STEEPEST)
    points = np.column_stack([(np.argwhere(kept) + 0.5) * GRAINS_ACROSS, depth[kept] + 0.5]) + low.T
    grains = np.where(blocks[kept] == empty, front[kept, None], blocks[kept])
    return grain * points @ frame, grains & 0xFFFFFFFF, kept


def _without_speckle(grains: Array, kept: Array) -> Array:
    """A Wiener filter: a pixel keeps what sets it apart from its neighbours, less what chance explains."""
    means = grains.mean(axis=1)
    image = np.zeros((len(kept) + 2, kept.shape[1] + 2, 10), np.float32)
    noises = grains.var(axis=1) / (grains.shape[1] - 1)
    image[1:-1, 1:-1][kept] = np.column_stack([means, means**2, noises, np.ones(len(means))])
    rows, columns = np.nonzero(kept)
    sums: Any = sum(image[rows + down, columns + across] for down, across in product(range(3), repeat=2))
    around, squares, noise = np.split(sums[:, :9] / sums[:, 9:], 3, axis=1)
    spread = (squares - around**2).sum(axis=1, keepdims=True).clip(1e-9)
    return around + (1 - noise.sum(axis=1, keepdims=True) / spread).clip(0) * (means - around)


def _matrices(quaternions: Array) -> Array:
    w, turn = quaternions[:, 0, None, None], quaternions[:, 1:]
    cross = np.cross(turn[:, None], -np.eye(3, dtype=np.float32))
    return np.eye(3, dtype=np.float32) + 2 * w * cross + 2 * cross @ cross
