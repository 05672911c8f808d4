"""Poisson reconstruction on a regular grid, by Fourier transform (Kazhdan, 2005)."""

from itertools import product

import numpy as np
from jaxtyping import Float, Int
from scipy import fft, ndimage

from odin_engine.rigging.triangles import Faces, Points
from odin_engine.surfacing.level_set import zero_surface

MOST_CELLS = 24_000_000
"""About 600 MB of grids. A person with outstretched arms still has cells of 4.5 mm."""
BORDER_CELLS = 8
BLUR_CELLS, LEVELLING_CELLS = 0.7, 3.0
"""Deviations of Gaussians: one hides the grid, and over the other the level is made to meet the points."""


def reconstruct(
    points: Points, normals: Points, areas: Float[np.ndarray, " points"], cell: float
) -> tuple[Points, Faces]:
    """The surface of the solid that oriented points enclose. Cells grow if there would be too many."""
    # Along the points' own axes, which makes the grid of a tilted scan several times smaller.
    axes = np.linalg.eigh(np.cov(points.T))[1]
    axes *= np.sign(np.linalg.det(axes))
    points, normals = points @ axes, normals @ axes
    cell = max(cell, float(np.cbrt(np.prod(np.ptp(points, axis=0) + 2 * BORDER_CELLS * cell) / MOST_CELLS)))
    origin = points.min(0) - BORDER_CELLS * cell
    places = (points - origin) / cell
    shape = tuple(fft.next_fast_len(int(size) + BORDER_CELLS, real=True) for size in places.max(0))
    field = _outsideness(places, normals * (areas / cell**2)[:, None], shape)
    field -= _level(places, ndimage.map_coordinates(field, places.T, order=1), shape)
    vertices, faces = zero_surface(field)
    return (origin + cell * vertices) @ axes.T, faces


def _outsideness(places: Points, fluxes: Points, shape: tuple[int, ...]) -> Float[np.ndarray, "x y z"]:
    """The field whose gradient is nearest to the normals. It rises by one across the surface."""
    frequencies = [fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2])]
    waves = np.ix_(*((2 * np.pi * each).astype(np.float32) for each in frequencies))
    cells, shares = _corners(places, shape)
    divergence = sum(
        wave * fft.rfftn(_spread(cells, shares * flux, shape))
        for wave, flux in zip(waves, fluxes.T, strict=True)
    )
    squares = waves[0] ** 2 + waves[1] ** 2 + waves[2] ** 2
    squares[0, 0, 0] = 1
    return fft.irfftn(-1j * divergence * (np.exp(-(BLUR_CELLS**2) / 2 * squares) / squares), shape)


def _level(
    places: Points, values: Float[np.ndarray, " points"], shape: tuple[int, ...]
) -> Float[np.ndarray, "x y z"]:
    """The field's value at the points nearby. Uneven points and wrong normals make it drift."""
    coarse, middle = tuple(size // 2 + 2 for size in shape), float(np.median(values))
    cells, shares = _corners(places / 2, coarse)
    sums, counts = (
        ndimage.gaussian_filter(_spread(cells, weights, coarse), LEVELLING_CELLS / 2)
        for weights in (shares * (values - middle), shares)
    )
    level = sums / (counts + 0.05 * np.median(counts.ravel()[cells[0]])) + middle
    for axis, size in enumerate(shape):
        index = np.arange(size)
        level = (level.take(index // 2, axis) + level.take((index + 1) // 2, axis)) / 2
    return level


def _corners(
    places: Points, shape: tuple[int, ...]
) -> tuple[Int[np.ndarray, "8 points"], Float[np.ndarray, "8 points"]]:
    corners = np.floor(places).astype(int) + np.array(list(product((0, 1), repeat=3)))[:, None]
    return np.ravel_multi_index(tuple(corners.T), shape).T, np.prod(1 - abs(places - corners), axis=2)


def _spread(cells: np.ndarray, amounts: np.ndarray, shape: tuple[int, ...]) -> Float[np.ndarray, "x y z"]:
    return np.bincount(cells.ravel(), amounts.ravel(), np.prod(shape)).astype(np.float32).reshape(shape)
