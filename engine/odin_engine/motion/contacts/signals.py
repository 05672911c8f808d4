"""Values over the frames of a clip: their runs, their speed, and smooth ways between known ones."""

from functools import lru_cache

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

Mask = Bool[np.ndarray, " frames"]
Signal = Float[np.ndarray, "frames ..."]

NOISE_S = 0.025
"""The deviation of the blur under a speed. Markers jitter faster than this, and people do not."""
FADE_S = 0.07
"""The time constant with which a correction dies away. It is gone within a step's swing of 0.4 s."""


def runs(mask: Mask) -> list[slice]:
    return [run for (run,) in ndimage.find_objects(ndimage.label(mask)[0])]


def lasting(mask: Mask, frames: float) -> Mask:
    """Without the runs that are shorter. The clip's ends may have cut one short, so those stay."""
    kept = mask.copy()
    for run in runs(mask):
        kept[run] = run.stop - run.start >= frames or run.start == 0 or run.stop == len(mask)
    return kept


def _blurred(values: Signal, rate: float) -> Signal:
    return ndimage.gaussian_filter1d(values, NOISE_S * rate, axis=0, mode="nearest")


def velocity(values: Signal, rate: float) -> Signal:
    return np.gradient(_blurred(values, rate), axis=0) * rate if len(values) > 1 else np.zeros_like(values)


@lru_cache(maxsize=2)
def differences(frames: int, order: int) -> sparse.csr_matrix:
    matrix = sparse.identity(frames, format="csr")
    for _ in range(min(order, frames)):
        matrix = matrix[1:] - matrix[:-1]
    return matrix


@lru_cache(maxsize=1)
def _fading_energy(frames: int, rate: float) -> sparse.csr_matrix:
    slope, bend = ((FADE_S * rate) ** order * differences(frames, order) for order in (1, 2))
    return (sparse.identity(frames) + 2 * slope.T @ slope + bend.T @ bend).tocsr()


def eased(values: Signal, known: Mask, rate: float) -> Signal:
    """The known frames' values. Between them, a critically damped way to zero with no jump in speed."""
    result, free = np.zeros_like(values), ~known
    result[known] = values[known]
    if known.any() and free.any():
        energy = _fading_energy(len(known), rate)[free]
        pull = energy @ result.reshape(len(known), -1)
        result[free] = spsolve(energy[:, free].tocsc(), -pull, permc_spec="NATURAL").reshape(
            result[free].shape
        )
    return result
