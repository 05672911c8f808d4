"""Faces that a mesher repeated, or wound against their neighbours."""

import numpy as np
from jaxtyping import Bool, Int

from odin_engine.geometry.components import components
from odin_engine.geometry.sampling import face_areas, face_normals
from odin_engine.geometry.vectors import dots
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.rims import open_edges
from odin_engine.rigging.triangles import (
    Faces,
    Points,
    edge_keys,
    group_means,
    half_edges,
    laplacian,
    pieces,
    screened,
    twin_edges,
)

AT_RANDOM = 0.05
"""A piece with this share of its edges between faces that disagree has no side of its own."""
AGREEING_M = 0.2
"""Faces agree with each other over about this length, even where the body faces another way, as in a fold."""


def first_copies(points: Points, faces: Faces) -> Int[np.ndarray, " faces"]:
    """For each face of the largest piece, the first with its corners. Others may be two-sided cards."""
    salt = np.random.default_rng(0).integers(2**61, size=len(points))
    keys, own = salt[faces[:, 0]] + salt[faces[:, 1]] + salt[faces[:, 2]], np.arange(len(faces))
    if np.diff(np.sort(keys)).all():
        return own
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    piece = pieces(faces, len(points))[faces[:, 0]]
    _, edge, uses = np.unique(edge_keys(*half_edges(faces[first]).T), return_inverse=True, return_counts=True)
    # A fin that decimation left is closed only while it has both its sides.
    is_fin = ((uses[edge] == 1).reshape(-1, 3).sum(1) > 1)[which]
    in_skin = piece == np.bincount(piece, face_areas(points, faces)).argmax()
    return np.where(in_skin & ~is_fin, first[which], own)


def wound_against(points: Points, faces: Faces, body: FittedBody) -> Bool[np.ndarray, " faces"]:
    """The faces to turn over, so that each piece has one side."""
    # An edge between two faces that disagree seems to be open twice.
    if np.diff(np.sort(edge_keys(*open_edges(faces, len(points)).T))).all():
        return np.zeros(len(faces), bool)
    twins = twin_edges(faces)
    starts, sides = half_edges(faces)[twins, 0], twins // 3
    clashing = starts[:, 0] == starts[:, 1]
    patch, piece = components(sides[~clashing], len(faces)), pieces(faces, len(points))

    at_random = np.zeros(piece.max() + 1, bool)
    at_random[piece[starts[:, 0]]] = (
        group_means(clashing, piece[starts[:, 0]], np.ones(len(twins))) > AT_RANDOM
    )
    votes, asked = np.ones(len(faces)), at_random[piece[faces[:, 0]]]
    corners = points[faces[asked]]
    votes[asked] = np.sign(
        dots(face_normals(corners), body.bare_normals[body.nearest_bare(corners[:, 0])[1]])
    )

    # Patches that meet should have opposite signs, and each the sign of its votes.
    areas, meetings = face_areas(points, faces) + 1e-12, patch[sides[clashing]]
    opposing = abs(laplacian(meetings[meetings[:, 0] != meetings[:, 1]], AGREEING_M**2, patch.max() + 1))
    hold = np.bincount(patch, areas)
    return screened(opposing, hold, np.bincount(patch, areas * votes) / hold)[patch] < 0
