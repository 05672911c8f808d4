"""Gaussian splats in PLY, plain and as SuperSplat compresses them. Each splat is read as its centre."""

import numpy as np
from jaxtyping import Float, Int

from odin_engine.formats.parts import columns_of
from odin_engine.scan import Scan

SPLATS_PER_CHUNK = 256
CONSTANT_HARMONIC = 0.5 / np.sqrt(np.pi)


def splat_colours(splats: np.ndarray) -> Float[np.ndarray, "points 3"]:
    return (0.5 + CONSTANT_HARMONIC * columns_of(splats, ("f_dc_0", "f_dc_1", "f_dc_2"))).clip(0, 1)


def unpack_splats(splats: np.ndarray, chunks: np.ndarray) -> Scan:
    """Each splat's values are fractions of its chunk's ranges."""
    owners = np.arange(len(splats)) // SPLATS_PER_CHUNK

    def within_range(fractions: np.ndarray, axes: str) -> np.ndarray:
        low, high = (columns_of(chunks, [f"{end}_{axis}" for axis in axes])[owners] for end in ("min", "max"))
        return low + fractions * (high - low)

    points = within_range(bit_fractions(splats["packed_position"], (21, 11, 0), (11, 10, 11)), "xyz")
    colours = bit_fractions(splats["packed_color"], (24, 16, 8), (8, 8, 8))
    if "min_r" in (chunks.dtype.names or ()):
        colours = within_range(colours, "rgb").clip(0, 1)
    return Scan(points, colours=colours)


def bit_fractions(
    words: Int[np.ndarray, " points"], shifts: tuple[int, ...], widths: tuple[int, ...]
) -> Float[np.ndarray, "points 3"]:
    largest = 2 ** np.array(widths) - 1
    return (words[:, None].astype(np.int64) >> np.array(shifts) & largest) / largest
