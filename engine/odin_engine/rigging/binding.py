"""A scan's own vertices, skinned."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int


@dataclass(frozen=True)
class Binding:
    """For each vertex of the scan, in its order."""

    joints: Int[np.ndarray, "points 4"]
    weights: Float[np.ndarray, "points 4"]
    rest: Float[np.ndarray, "points 3"]
    """Its place in the zero pose, beside the registration's `rest_joints`."""
    faces: Int[np.ndarray, "kept 3"]
    """The scan's triangles, less those that bridge parts which only touch."""
    face_kept: Bool[np.ndarray, " faces"]
