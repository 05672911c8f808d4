"""The points of a scan that are floor, wall, plinth or furniture, and must not follow the limbs."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import cKDTree

from odin_engine.geometry.planes import Points, fullest_slab, within_reach
from odin_engine.rigging.graph import Graph, pieces
from odin_engine.rigging.transfer import Donor

CLEAR_OF_BODY = 0.03
NEAR_SOLES, CLEAR_OF_SHOES, ABOVE_SOLES = 0.15, 0.07, 0.02
APART, LONGEST_CHAIN, LARGEST_SPECK = 0.15, 8, 0.02
LEAST_PLINTH, LEAST_FLAT, LEAST_LEVEL = 0.02, 0.2, 0.85


def plinth(sample: Points, donor: Donor, body: cKDTree) -> tuple[Float[np.ndarray, " 3"], float] | None:
    """The upward normal and the height of a flat thing under the figure that reaches beyond its shoes."""
    heights = donor.rest[:, 1]
    feet, head = (donor.places[order[:300]].mean(0) for order in (heights.argsort(), (-heights).argsort()))
    up = (head - feet) / np.linalg.norm(head - feet)
    low = sample[sample @ up < (donor.places @ up).min() + NEAR_SOLES]
    low = low[body.query(low)[0] > CLEAR_OF_SHOES]
    found = None
    # One plane may be the plinth's underside, and the fitted feet may have sunk below its top.
    for _ in ("top", "underside"):
        if len(low) < max(30, LEAST_PLINTH * len(sample)):
            break
        slab = fullest_slab(low, np.random.default_rng(0))
        level, flat = slab.normal @ up, slab.holds(low)
        if flat.mean() < LEAST_FLAT or abs(level) < LEAST_LEVEL:
            break
        normal = slab.normal * np.sign(level)
        top = max(slab.point @ normal + slab.half_thickness, (donor.places @ normal).min()) + ABOVE_SOLES
        found, low = (normal, top), low[low @ normal > top]
    return found


def on_ground(points: Points, donor: Donor) -> Bool[np.ndarray, " points"]:
    body, held = cKDTree(donor.places), np.zeros(len(points), bool)
    if found := plinth(points[:: len(points) // 4000 + 1], donor, body):
        up, top = found
        held |= points @ up < top
    held[held] = np.isinf(body.query(points[held], distance_upper_bound=CLEAR_OF_BODY)[0])
    return held


def standing_apart(graph: Graph, donor: Donor) -> Bool[np.ndarray, " nodes"]:
    """Objects that are near neither the body nor anything that is: a hilt joins its blade to the hand."""
    piece = pieces(graph.edges, len(graph.places))
    apart, reached = np.ones(len(piece), bool), donor.places
    for _ in range(LONGEST_CHAIN):
        near = within_reach(graph.places[apart], reached, APART)
        joined = np.isin(piece, piece[apart][near])
        apart, reached = apart & ~joined, graph.places[joined]
        if not joined.any() or not apart.any():
            break
    return apart & (np.bincount(piece, graph.areas)[piece] > LARGEST_SPECK)
