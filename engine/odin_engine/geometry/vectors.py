"""Vectors along the last axis of a numpy array."""

import numpy as np
from jaxtyping import Float

Vectors = Float[np.ndarray, "*batch dims"]


def dots(first: Vectors, second: Vectors) -> Float[np.ndarray, "*batch"]:
    return np.einsum("...i,...i->...", first, second)


def lengths(vectors: Vectors) -> Float[np.ndarray, "*batch"]:
    return np.sqrt(dots(vectors, vectors))


def unit(vectors: Vectors) -> Vectors:
    """A zero vector stays zero."""
    return vectors / (lengths(vectors)[..., None] + 1e-30)
