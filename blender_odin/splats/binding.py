"""What a rigged copy of splats needs, beyond its weights, for each splat to turn with its bones."""

import numpy as np
from bpy.types import Mesh

from ..arrays import Array, read
from ..scene.layers import Layer
from ..scene.splats import LOG_SCALE

AXES = ("splat_rest_x", "splat_rest_y")
"""At rest, the short steps that the scanned pose takes along the X and Y of the splat's own values."""
STEP = 0.02
"""In heights of the pelvis. Single precision then tells a turn to a thousandth of a degree."""


def size_of(place: Array) -> float:
    """What an object's matrix multiplies a splat's size by."""
    return float(np.cbrt(abs(np.linalg.det(place[:3, :3]))))


def rest_axes(scanned_from_rest: Array, place: Array, pelvis_height: float) -> Array:
    """(splats, 3, 2), from each one's blend of its bones, (splats, 3, 3), and the scan object's matrix."""
    axes = np.linalg.solve(scanned_from_rest, place[None, :3, :2])
    return (axes * (STEP * pelvis_height / np.linalg.norm(axes, axis=1, keepdims=True))).astype(np.float32)


def bind_splats(mesh: Mesh, axes: Array, place: Array) -> None:
    """The mesh has the scan's splat attributes. Their rotations and harmonics stay as the file had them."""
    for name, steps in zip(AXES, axes.transpose(2, 0, 1), strict=True):
        Layer(name, "POINT", "FLOAT_VECTOR", np.broadcast_to(steps, (len(mesh.vertices), 3))).write(mesh)
    log_scales = read(mesh.attributes[LOG_SCALE].data, "vector", 3)  # type: ignore[attr-defined]
    Layer(LOG_SCALE, "POINT", "FLOAT_VECTOR", log_scales + np.log(size_of(place))).write(mesh)
