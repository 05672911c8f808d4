"""For each rebuilt vertex, the scan's vertex whose look it continues."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import lengths
from odin_engine.rigging.filling import Filling
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.stains import is_skin
from odin_engine.rigging.triangles import Points, ramp

INLAND_M = 0.01
"""Nearer a rim than this, the scan's colour is tinged by whatever touched it there."""
COLOUR_REACH_M = 0.6
"""In choosing a donor, the whole range of a colour channel counts as this distance."""
MIRRORING_M = (0.05, 0.12)
"""Between these distances from the scan, the other side of the body takes over as the model."""
RING_M = 0.025
"""As wide as the body's largest quads, so that no ring is empty."""
SEEN_HAND = 0.7
"""A hand keeps the colours that lay on it if this share of it showed, or if they are like the face's.
Otherwise they were a pocket's."""


def lenders(
    body: FittedBody,
    covering: Int[np.ndarray, " verts"],
    lying_on: Int[np.ndarray, " verts"],
    lost_hands: Bool[np.ndarray, " sides"],
    colours: Float[np.ndarray, "points 3"],
) -> Int[np.ndarray, " verts"]:
    """For each of the body's vertices, a vertex of the scan that shows how it should look, or -1.

    `covering` is the one that the character keeps over it, and `lying_on` the one that the scan had there.
    """
    found = covering[cKDTree(body.bare_rest).query(body.bare_rest * [-1, 1, 1])[1]]
    found = np.where(found >= 0, found, _around_the_limb(body, covering, colours))
    face = lying_on[body.in_face & (lying_on >= 0)]
    for hand in body.hands[lost_hands]:
        seen = hand & (lying_on >= 0)
        found[hand], models = -1, face
        if seen.any():
            tone = np.median(colours[lying_on[seen]], 0)
            is_bare = not len(face) or is_skin(tone, np.median(colours[face], 0))
            if is_bare or body.areas[seen].sum() > SEEN_HAND * body.areas[hand].sum():
                models = lying_on[seen]
                found[seen] = np.where(is_skin(colours[models], tone), models, -1)
        if len(models):
            found[hand & (found < 0)] = _typical(models, colours)
    return found


def _around_the_limb(
    body: FittedBody, covering: Int[np.ndarray, " verts"], colours: Float[np.ndarray, "points 3"]
) -> Int[np.ndarray, " verts"]:
    """Hems and cuffs go level around a trunk or a limb, so unseen skin takes its ring's usual colour."""
    found, arms = np.full(len(covering), -1), body.weight_below("left_shoulder", "right_shoulder") > 0.5
    steps = np.floor(np.where(arms, body.bare_rest[:, 0], body.bare_rest[:, 1]) / RING_M)
    rings = np.where(body.in_part("head"), np.nan, 2 * steps + arms)
    for ring in np.unique(rings[(covering >= 0) & np.isfinite(rings)]):
        found[rings == ring] = _typical(covering[(rings == ring) & (covering >= 0)], colours)
    return found


def _typical(models: Int[np.ndarray, " models"], colours: Float[np.ndarray, "points 3"]) -> int:
    return int(models[lengths(colours[models] - np.median(colours[models], 0)).argmin()])


def donors(
    filling: Filling,
    colours: Float[np.ndarray, "points 3"],
    lent: Int[np.ndarray, " new"] | int = -1,
    insistent: Bool[np.ndarray, " new"] | bool = False,
) -> Int[np.ndarray, " new"]:
    """Colours are in-painted smoothly, and each vertex takes the donor that is nearest in place and colour.

    That keeps the edge between two garments sharp. An `insistent` lender counts even beside the scan.
    """
    known = len(filling.own)
    own, new = filling.points[:known], filling.points[known:]
    lent = np.broadcast_to(lent, len(new))
    inland = np.flatnonzero(filling.from_rim >= min(INLAND_M, filling.from_rim.max()))
    tree = cKDTree(own[inland])
    clean = colours[filling.own[inland[tree.query(own)[1]]]]
    trust = (lent >= 0) * np.where(insistent, 10, 0.3 * ramp(tree.query(new, eps=0.2)[0], *MIRRORING_M))
    painted = filling.continued(clean, colours[lent], trust)
    vertices = np.concatenate([filling.own[inland], lent[trust > 0.01]])
    places: Points = np.vstack([own[inland], new[trust > 0.01]])
    choices = cKDTree(np.hstack([places, COLOUR_REACH_M * colours[vertices]]))
    return vertices[choices.query(np.hstack([new, COLOUR_REACH_M * painted]), eps=0.1)[1]]
