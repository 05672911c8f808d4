"""Skirts, coats and robes: cloth that spans both legs, and so is neither cut nor given to one of them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.triangles import Points, geodesic_distances, ramp

LEVEL_M = 0.04
"""The legs are looked at in slices of this height."""
CROTCH_M, THIGHS_M = 0.14, 0.4
"""Depths under the hip joints at which the legs part, and at which the thighs end."""
SPANNING, SPANNING_GAP_M = 0.72, 0.025
"""Cloth spans the legs where it stands out between them by this share of what it does on them, and is this
far from the skin. The crease between trouser legs goes deeper."""
ALOOF_M = 0.06
"""Cloth this far from both legs spans them, however it sags."""
FEWEST_SPANNED = 3
"""Slices of the thighs. Fewer is a low crotch, or the hem of a jacket."""
AROUND_M = (0.6, 0.45)
"""Along the cloth from where it spans the legs, it stops counting as a skirt between these distances."""
OWN_LEG = 0.12
"""Cloth within this share of the way from one leg's bone to the other's follows the first alone."""


@dataclass(frozen=True)
class Skirt:
    shares: Float[np.ndarray, " nodes"]
    """From 0 to 1: how far each node is part of it."""
    hem_m: float = 0.0
    """Its lowest height on the resting body."""

    def blended(self, weights: np.ndarray, places: Points, skin: Points, body: FittedBody) -> np.ndarray:
        """The nodes' weights, with the skirt's own in its share. `skin` is the body in the places' pose.

        They depend on place alone, so that both sides of the cloth, and its folds, move together. Between the
        legs they blend linearly, which brings the cloth in evenly when the legs close, and never folds it.
        """
        if not (draped := self.shares > 0).any():
            return weights
        rings = _rings(body, np.arange(body.pose.rest_joints[0, 1] + LEVEL_M, self.hem_m - LEVEL_M, -LEVEL_M))
        places, centres = places[draped], rings @ skin
        # A high power makes this nearly the nearest slice, yet smooth where a bent leg has two.
        pulls = lengths(places[:, None] - centres[:, None]).clip(LEVEL_M) ** -10
        pulls /= pulls.sum(-1, keepdims=True)
        (left, right), (on_left, on_right) = pulls @ centres, pulls @ (rings @ body.weights)
        along = dots(places - right, left - right) / dots(left - right, left - right).clip(1e-6)
        own = on_right + ((along - OWN_LEG) / (1 - 2 * OWN_LEG)).clip(0, 1)[:, None] * (on_left - on_right)
        weights = weights.copy()
        weights[draped] += self.shares[draped, None] * (own - weights[draped])
        return weights


def _rings(body: FittedBody, levels: Float[np.ndarray, " levels"]) -> Float[np.ndarray, "sides levels verts"]:
    """What averages the body over each leg's slice at each height."""
    sides = np.array([[1], [-1]]) * body.bare_rest[:, 0] > 0
    slices = np.exp(-(((levels[:, None] - body.bare_rest[:, 1]) / LEVEL_M) ** 2).clip(max=50))
    rings = (sides * ~body.in_part("arm") * body.areas)[:, None] * slices
    return rings / rings.sum(-1, keepdims=True)


def find_skirt(
    graph: Graph, body: FittedBody, vertex: Int[np.ndarray, " nodes"], gaps: Float[np.ndarray, " nodes"]
) -> Skirt:
    """`vertex` is each node's spot on the body, and `gaps` how far it is from the bare skin."""
    left, right = (body.in_part(f"{side}_leg")[vertex] for side in SIDES)
    heights, hips = body.bare_rest[vertex, 1], body.pose.rest_joints[body.joint("left_hip"), 1]
    start, end = graph.edges.T
    across = np.zeros(len(graph), bool)
    across[graph.edges[left[start] & right[end] | right[start] & left[end]]] = True
    levels = np.arange(hips - CROTCH_M, body.bare_rest[:, 1].min(), -LEVEL_M)
    centres = _rings(body, levels) @ body.bare_posed
    forward = unit(np.cross(centres[0] - centres[1], np.gradient(centres.mean(0), axis=0)))

    spanning, spanned = np.zeros(len(graph), bool), np.zeros(len(levels), bool)
    for level, height in enumerate(levels):
        nodes = np.flatnonzero((left | right) & (abs(heights - height) < 0.75 * LEVEL_M))
        depths = (graph.places[nodes] - centres[0, level]) @ forward[level]
        found = _stand_out(depths, across[nodes]) & (gaps[nodes] > SPANNING_GAP_M)
        found |= across[nodes] & (gaps[nodes] > ALOOF_M)
        spanning[nodes[found]], spanned[level] = True, found.any()
    if spanned[levels > hips - THIGHS_M].sum() < FEWEST_SPANNED:
        return Skirt(np.zeros(len(graph)))

    # What spans the legs again below a break is a fused cuff or a piece of rock.
    breaks = np.flatnonzero((np.cumsum(spanned) >= FEWEST_SPANNED) & ~spanned & ~np.roll(spanned, -1))
    hem = float(levels[breaks[0] - 1 if len(breaks) else -1])
    edges = graph.edges[(left | right | body.in_part("trunk")[vertex])[graph.edges].all(1)]
    sources = np.flatnonzero(spanning & (heights > hem - LEVEL_M))
    reach = geodesic_distances(graph.places, edges, sources, AROUND_M[0]).clip(max=AROUND_M[0])
    above_hem = ramp(heights + 4 * (gaps - SPANNING_GAP_M).clip(0), hem - 2 * LEVEL_M, hem - LEVEL_M)
    return Skirt(ramp(reach, *AROUND_M) * above_hem * ramp(heights, hips + 0.06, hips - 0.08), hem)


def _stand_out(depths: Float[np.ndarray, " nodes"], across: Bool[np.ndarray, " nodes"]) -> np.ndarray:
    """Which nodes between the legs lie nearly as far in front of them, or behind, as the slice reaches."""
    if not across.any():
        return across
    behind, front = np.quantile(depths, [0.05, 0.95])
    return across & ((depths > SPANNING * front) | (depths < SPANNING * behind))
