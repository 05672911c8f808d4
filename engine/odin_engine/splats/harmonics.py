"""Real spherical harmonics, in the order and with the signs that Gaussian splatting uses."""

from functools import cache
from math import factorial, isqrt, pi, sqrt

import numpy as np
from jaxtyping import Float
from scipy.special import legendre

TRIALS = 200
"""Random sets of directions to choose from. The best of so many loses under one digit of precision."""


def basis(directions: Float[np.ndarray, "3 sets each"], degree: int) -> Float[np.ndarray, "terms sets each"]:
    """Every term up to the degree, at unit vectors."""
    x, y, z = directions
    terms = np.empty(((degree + 1) ** 2, *z.shape), z.dtype)
    cosine, sine = np.ones_like(x), np.zeros_like(x)
    for order in range(degree + 1):
        for band in range(order, degree + 1):
            height: np.ndarray | float = 0.0
            for coefficient in _legendre(band, order):
                height = height * z + coefficient
            terms[band * (band + 1) - order] = height * sine
            terms[band * (band + 1) + order] = height * cosine
        cosine, sine = cosine * x - sine * y, cosine * y + sine * x
    return terms


def turned_harmonics(
    harmonics: Float[np.ndarray, "splats terms 3"], turns: Float[np.ndarray, "splats 3 3"]
) -> Float[np.ndarray, "splats terms 3"]:
    """The colour that each splat had from a direction, it has from the turned one.

    A band of 2l + 1 terms is fixed by its values in as many directions, so those are read where the turn
    takes them from.
    """
    degree, turned = isqrt(harmonics.shape[1]) - 1, harmonics.copy()
    directions, to_terms = _probes(degree)
    before = basis((directions @ turns).transpose(2, 0, 1), degree).transpose(1, 2, 0)
    for band in range(1, degree + 1):
        terms = slice(band**2, (band + 1) ** 2)
        turned[:, terms] = to_terms[band] @ (before[..., terms] @ harmonics[:, terms])
    return turned


@cache
def _legendre(band: int, order: int) -> list[float]:
    """The normalised associated Legendre function without its power of the sine, highest power first."""
    norm = sqrt(
        (2 if order else 1) * (2 * band + 1) / (4 * pi) * factorial(band - order) / factorial(band + order)
    )
    return ((-1) ** order * norm * np.polyder(legendre(band).coeffs, order)).tolist()


@cache
def _probes(degree: int) -> tuple[Float[np.ndarray, "probes 3"], list[np.ndarray]]:
    """Directions, and for each band the matrix from its values there to its terms."""
    trials = np.random.default_rng(0).normal(size=(TRIALS, 2 * degree + 1, 3))
    trials /= np.linalg.norm(trials, axis=-1, keepdims=True)
    values = basis(trials.transpose(2, 0, 1), degree).transpose(1, 2, 0)
    bands = [values[..., band**2 : (band + 1) ** 2] for band in range(degree + 1)]
    best = np.max([np.linalg.cond(band) for band in bands], axis=0).argmin()
    return trials[best].astype(np.float32), [np.linalg.pinv(band[best]).astype(np.float32) for band in bands]
