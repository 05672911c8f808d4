"""Each splat's own values as point attributes, in its object's space and as a standard PLY has them."""

from itertools import count, takewhile
from typing import Any

import numpy as np

from ..arrays import Arrays, read, write
from .meshes import COLOUR_LAYER

LOG_SCALE, ROTATION, OPACITY_LOGIT = "splat_log_scale", "splat_rotation", "splat_opacity_logit"
HARMONIC = "splat_sh_{}"
"""Red, green and blue of one term. Term 0 is the constant."""


def has_splats(data: Any) -> bool:
    return all(name in data.attributes for name in (LOG_SCALE, ROTATION, OPACITY_LOGIT, HARMONIC.format(0)))


def add_splats(data: Any, splats: Arrays) -> None:
    """To a mesh or a point cloud. The alpha of its colours becomes the opacity."""
    attributes = data.attributes
    write(attributes.new(LOG_SCALE, "FLOAT_VECTOR", "POINT").data, "vector", splats["splat_log_scales"])
    write(attributes.new(ROTATION, "QUATERNION", "POINT").data, "value", splats["splat_rotations"])
    write(attributes.new(OPACITY_LOGIT, "FLOAT", "POINT").data, "value", splats["splat_opacity_logits"])
    for term, values in enumerate(splats["splat_harmonics"].swapaxes(0, 1)):
        write(attributes.new(HARMONIC.format(term), "FLOAT_VECTOR", "POINT").data, "vector", values)
    if COLOUR_LAYER in attributes:
        colours = read(attributes[COLOUR_LAYER].data, "color", 4)
        colours[:, 3] = 0.5 + 0.5 * np.tanh(splats["splat_opacity_logits"] / 2)
        write(attributes[COLOUR_LAYER].data, "color", colours)


def read_splats(data: Any, terms: int | None = None) -> Arrays:
    """What `add_splats` was given, or nothing. `terms` limits the harmonics, which are most of the bulk."""
    if not has_splats(data):
        return {}
    attributes = data.attributes
    names = list(takewhile(lambda name: name in attributes, map(HARMONIC.format, count())))[:terms]
    harmonics = np.empty((len(attributes[ROTATION].data), len(names), 3), np.float32)
    for term, name in enumerate(names):
        harmonics[:, term] = read(attributes[name].data, "vector", 3)
    return {
        "splat_log_scales": read(attributes[LOG_SCALE].data, "vector", 3),
        "splat_rotations": read(attributes[ROTATION].data, "value", 4),
        "splat_opacity_logits": read(attributes[OPACITY_LOGIT].data, "value", 1)[:, 0],
        "splat_harmonics": harmonics,
    }
