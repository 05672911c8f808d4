"""Dressing what is rebuilt under clothes, which comes from the bare body and has its hollows."""

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.triangles import (
    Faces,
    Points,
    neighbours_mean,
    normals_and_areas,
    quick_tree,
    ramp,
    unique_edges,
)

CLOTHES_M, UNLIKE_FACE = (0.008, 0.012), (0.1, 0.2)
"""A trunk goes from bare to clothed between these mean offsets, or differences from the face's colour."""
ROUNDS, SKIRT_ROUNDS = 80, 320
"""Enough to span a hollow that is ten of the body's edges wide; and the gap between the legs, twice that."""
BACKWARD = (0.1, 0.5)
"""Between these cosines, a surface goes from being a skirt's side or underside to being its back."""
CURTAIN_M, CLOSING = 0.02, 0.15
"""A skirt's back hangs in strips this wide. Under the seat it comes forward by this share of its drop."""
EASING_ROUNDS = 4
"""It leaves the scan over about two edges."""
CROTCH_M = (-0.14, -0.08)
"""Over this height from the hip joints, the legs become a trunk."""
CLEFT_M, CLEFT_DROP_M = (0.09, 0.04), 0.06
"""This near the middle of the seat, that is so much lower."""
BETWEEN_LEGS_M = (0.04, 0.09)
"""Nearer the trunk's upright middle than this lies the crotch, which would ride up."""
SINKING_ROUNDS = 3.2
"""A ridge sinks in all as it would in so many rounds. With none, ridges would be left as creases."""


def clothed(
    body: FittedBody, lying_on: Int[np.ndarray, " verts"], colours: Float[np.ndarray, "points 3"]
) -> float:
    """From 0 to 1. `lying_on` is the point that shows each of the body's vertices, or -1."""
    trunk, face = (part & (lying_on >= 0) for part in (body.in_part("trunk") & body.exposed, body.in_face))
    if not trunk.any():
        return 1.0
    offsets = dots(body.rest - body.bare_rest, body.rest_normals_and_areas[0])[trunk]
    unlike = (
        lengths(colours[lying_on[trunk]] - np.median(colours[lying_on[face]], 0))
        if face.any()
        else 0 * offsets
    )
    means = np.average([offsets, unlike], 1, body.areas[trunk])
    return float(max(ramp(means[0], *CLOTHES_M), ramp(means[1], *UNLIKE_FACE)))


def dressed(points: Points, faces: Faces, rebuilt: Bool[np.ndarray, " points"], body: FittedBody) -> Points:
    """The points, in the zero pose, with the rebuilt ones on the trunk drawn out of its hollows."""
    rows = np.flatnonzero(rebuilt)
    hips = body.pose.rest_joints[body.joint("left_hip")]
    trunk = 1 - body.weight_below("left_shoulder", "right_shoulder", "neck")
    shares = ramp(trunk[quick_tree(body.bare_rest).query(points[rows])[1]], 0.7, 1)
    lower = CLEFT_DROP_M * ramp(np.abs(points[rows, 0]), *CLEFT_M) * (points[rows, 2] < hips[2])
    shares *= ramp(points[rows, 1] + lower - hips[1], *CROTCH_M)
    shares *= ramp(lengths(points[rows, ::2] - hips[::2] * (0, 1)), *BETWEEN_LEGS_M)
    # From the trunk's upright middle, as the normals in a cleft face each other.
    out = unit((points[rows] - hips * (0, 1, 1)) * (0.5, 0, 1))
    return _spanned(points, faces, rows, shares, out, ROUNDS)


def skirted(
    points: Points,
    faces: Faces,
    rebuilt: Bool[np.ndarray, " points"],
    kept: Points,
    hem_m: float,
    body: FittedBody,
) -> Points:
    """The points, in the zero pose, with the rebuilt back of a skirt hung behind the legs and the scan."""
    waist_m, within = body.pose.rest_joints[0, 1], np.vstack([kept, body.bare_rest])
    mean, facing = neighbours_mean(unique_edges(faces), len(points)), normals_and_areas(points, faces)[0]
    inland = rebuilt.astype(float)
    for _ in range(EASING_ROUNDS):
        inland = rebuilt * (mean @ inland)
    for _ in range(ROUNDS):
        facing = mean @ facing
    rows = np.flatnonzero(rebuilt & (points[:, 1] > hem_m) & (points[:, 1] < waist_m))
    points, shares = points.copy(), ramp(-unit(facing[rows])[:, 2], *BACKWARD)
    short = points[rows, 2] - _curtain(points[rows], within[within[:, 1] < waist_m])
    points[rows, 2] -= shares * inland[rows] * short.clip(0)
    return _spanned(points, faces, rows, shares, np.tile((0, 0, -1), (len(rows), 1)), SKIRT_ROUNDS)


def _curtain(places: Points, within: Points) -> Float[np.ndarray, " places"]:
    """At each place's width and height, the depth of cloth that hangs down behind what is `within`."""
    points = np.vstack([places, within])
    cells = ((points[:, :2].max(0) - points[:, :2]) // CURTAIN_M).astype(int)
    depths = np.full(cells.max(0) + 1, np.inf)
    np.minimum.at(depths, tuple(cells[len(places) :].T), within[:, 2] - CURTAIN_M / 2)
    closing = CLOSING * CURTAIN_M * np.arange(depths.shape[1])
    return (np.minimum.accumulate(depths - closing, 1) + closing)[tuple(cells[: len(places)].T)]


def _spanned(
    points: Points, faces: Faces, rows: np.ndarray, shares: np.ndarray, out: Points, rounds: int
) -> Points:
    """These rows are smoothed as a membrane that rises freely, and hardly sinks."""
    points, rows, out, shares = points.copy(), rows[shares > 0], out[shares > 0], shares[shares > 0]
    mean = neighbours_mean(unique_edges(faces), len(points))[rows]
    for _ in range(rounds):
        steps = mean @ points - points[rows]
        rises = dots(steps, out)
        steps -= ((1 - SINKING_ROUNDS / rounds) * rises.clip(max=0))[:, None] * out
        points[rows] += 0.8 * shares[:, None] * steps
    return points
