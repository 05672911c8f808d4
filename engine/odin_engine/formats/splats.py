"""Gaussian splats in PLY, plain and as SuperSplat compresses them."""

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.recfunctions import structured_to_unstructured

from odin_engine.formats.parts import columns_of
from odin_engine.scan import CONSTANT_HARMONIC, Scan, Splats

SPLATS_PER_CHUNK = 256
SCALES = ("scale_0", "scale_1", "scale_2")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
CONSTANT_TERM = ("f_dc_0", "f_dc_1", "f_dc_2")
LEAST_OPACITY = 1e-6
"""In place of 0, and as far from 1: a byte reaches both, and their logits are infinite."""


def plain_splats(records: np.ndarray) -> Splats:
    """Flat splats have two scales, and a file that is only a start for training may have none."""
    names = records.dtype.names or ()
    given = [name for name in SCALES if name in names]
    log_scales = _floats(records, given) if given else np.zeros((len(records), 3), np.float32)
    if len(given) == 2:
        log_scales = np.column_stack([log_scales, log_scales.min(1) - np.float32(np.log(100))])
    rotations = (
        _floats(records, ROTATION) if ROTATION[0] in names else np.zeros((len(records), 4), np.float32)
    )
    lengths = np.linalg.norm(rotations, axis=1, keepdims=True)
    rotations = np.where(lengths > 0, rotations / lengths.clip(min=1e-30), np.eye(1, 4, dtype=np.float32))
    logits = records["opacity"].astype(np.float32) if "opacity" in names else logits_of(np.ones(len(records)))
    return Splats(
        log_scales, rotations, logits, _harmonics(_floats(records, CONSTANT_TERM), _higher_terms(records))
    )


def splat_columns(splats: Splats) -> dict[str, np.ndarray]:
    higher = splats.harmonics[:, 1:].transpose(2, 1, 0)
    columns = dict(zip(CONSTANT_TERM, splats.harmonics[:, 0].T, strict=True))
    columns |= {
        f"f_rest_{place}": term for place, term in enumerate(term for channel in higher for term in channel)
    }
    columns["opacity"] = splats.opacity_logits
    columns.update(zip(SCALES + ROTATION, [*splats.log_scales.T, *splats.rotations.T], strict=True))
    return {name: column.astype("<f4", copy=False) for name, column in columns.items()}


def unpack_splats(records: np.ndarray, chunks: np.ndarray, packed_terms: np.ndarray | None) -> Scan:
    """Each splat's values are fractions of its chunk's ranges."""
    owners = np.arange(len(records)) // SPLATS_PER_CHUNK

    def within_range(fractions: np.ndarray, axes: str, prefix: str = "") -> np.ndarray:
        low, high = (
            columns_of(chunks, [f"{end}_{prefix}{axis}" for axis in axes])[owners] for end in ("min", "max")
        )
        return low + fractions * (high - low)

    points = within_range(_bit_fractions(records["packed_position"], (11, 10, 11)), "xyz")
    log_scales = within_range(_bit_fractions(records["packed_scale"], (11, 10, 11)), "xyz", "scale_")
    colours, opacities = np.split(_bit_fractions(records["packed_color"], (8, 8, 8, 8)), [3], axis=1)
    if "min_r" in (chunks.dtype.names or ()):
        colours = within_range(colours, "rgb")
    smallest = np.sqrt(2) * (_bit_fractions(records["packed_rotation"], (10, 10, 10)) - 0.5)
    rotations = from_smallest_three(smallest, records["packed_rotation"] >> 30)
    # A byte stands for the middle of one of 256 steps from -4 to 4.
    higher = _higher_terms(records) if packed_terms is None else (_higher_terms(packed_terms) + 0.5) / 32 - 4
    harmonics = _harmonics((colours - 0.5) / CONSTANT_HARMONIC, higher)
    splats = Splats(log_scales.astype(np.float32), rotations, logits_of(opacities[:, 0]), harmonics)
    return Scan(points, colours=colours.clip(0, 1), splats=splats)


def logits_of(opacities: Float[np.ndarray, " points"]) -> Float[np.ndarray, " points"]:
    opacities = opacities.clip(LEAST_OPACITY, 1 - LEAST_OPACITY)
    return np.log(opacities / (1 - opacities)).astype(np.float32)


def from_smallest_three(
    smallest: Float[np.ndarray, "points 3"], largest_at: Int[np.ndarray, " points"]
) -> Float[np.ndarray, "points 4"]:
    """Unit quaternions, of which the largest component was left out."""
    is_largest = np.arange(4) == largest_at[:, None]
    quaternions = np.empty(is_largest.shape, np.float32)
    quaternions[~is_largest] = smallest.ravel()
    quaternions[is_largest] = np.sqrt((1 - np.square(smallest).sum(1)).clip(min=0))
    return quaternions


def _floats(records: np.ndarray, names: list[str] | tuple[str, ...]) -> Float[np.ndarray, "points columns"]:
    return structured_to_unstructured(np.asarray(records)[list(names)], np.dtype(np.float32), copy=True)


def _higher_terms(records: np.ndarray) -> Float[np.ndarray, "points terms 3"]:
    """The file has all of red's, then green's, then blue's."""
    count = sum(name.startswith("f_rest_") for name in records.dtype.names or ())
    if not count:
        return np.empty((len(records), 0, 3), np.float32)
    terms = _floats(records, [f"f_rest_{place}" for place in range(count)])
    return terms.reshape(len(records), 3, count // 3).transpose(0, 2, 1)


def _harmonics(constant: np.ndarray, higher: np.ndarray) -> Float[np.ndarray, "points terms 3"]:
    return np.concatenate([constant[:, None], higher], 1, dtype=np.float32)


def _bit_fractions(
    words: Int[np.ndarray, " points"], widths: tuple[int, ...]
) -> Float[np.ndarray, "points fields"]:
    """Fields of so many bits, from the highest to the one that ends at bit 0."""
    largest, shifts = 2 ** np.array(widths) - 1, sum(widths) - np.cumsum(widths)
    return (words[:, None].astype(np.int64) >> shifts & largest) / largest
