"""Dressing what no camera saw, which is rebuilt from the bare body and has its hollows."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.sparse import csr_matrix, diags
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import dots, unit
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.triangles import Faces, Points, adjacency, ramp, unique_edges

ROUNDS = 80
"""Enough to span a hollow that is ten of the body's edges wide."""
CROTCH_M = (-0.14, -0.08)
"""Over this height from the hip joints, the legs become a trunk."""
CLEFT_M, CLEFT_DROP_M = (0.09, 0.04), 0.06
"""This near the middle of the seat, that is so much lower."""
BLENDING_ROUNDS = 4
SLACK = 0.04
"""How fast a ridge sinks, beside a hollow's rising. With none, ridges would be left as creases."""


def draped(rest: Points, faces: Faces, rebuilt: Bool[np.ndarray, " verts"], body: FittedBody) -> Points:
    """The vertices, in the zero pose, with the rebuilt ones on the trunk drawn out of its hollows."""
    rows = np.flatnonzero(rebuilt)
    points, hips = rest / body.size, body.pose.rest_joints[body.joint("left_hip")]
    trunk = 1 - body.weight_below("left_shoulder", "right_shoulder", "neck")
    shares = ramp(trunk[cKDTree(body.bare_rest).query(points[rows])[1]], 0.7, 1)
    lower = CLEFT_DROP_M * ramp(np.abs(points[rows, 0]), *CLEFT_M) * (points[rows, 2] < hips[2])
    shares *= ramp(points[rows, 1] + lower - hips[1], *CROTCH_M)
    rows, shares = rows[shares > 0], shares[shares > 0]
    mean = _neighbours_mean(faces, rebuilt)[rows]
    # From the trunk's upright middle, as the normals in a cleft face each other.
    outward = unit((points[rows] - hips * (0, 1, 1)) * (0.5, 0, 1))
    for _ in range(ROUNDS):
        steps = mean @ points - points[rows]
        rises = dots(steps, outward)
        steps -= ((1 - SLACK) * rises.clip(max=0))[:, None] * outward
        points[rows] += 0.8 * shares[:, None] * steps
    return body.size * points


def blended(
    colours: Float[np.ndarray, "verts 3"], faces: Faces, rebuilt: Bool[np.ndarray, " verts"]
) -> Float[np.ndarray, "verts 3"]:
    """Each rebuilt vertex has the colour of one point, and those meet in zigzags."""
    colours, mean = colours.copy(), _neighbours_mean(faces, rebuilt)[rebuilt]
    for _ in range(BLENDING_ROUNDS):
        colours[rebuilt] = mean @ colours
    return colours


def _neighbours_mean(faces: Faces, rebuilt: Bool[np.ndarray, " verts"]) -> csr_matrix:
    """Its rows hold for the rebuilt vertices."""
    links = adjacency(unique_edges(faces[rebuilt[faces].any(1)]), 1.0, len(rebuilt))
    return diags(1 / np.asarray(links.sum(1)).ravel().clip(1)) @ links
