"""Skirts, coats and robes: cloth that spans both legs, and so is neither cut nor given to one of them."""

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.triangles import Points, dots, geodesic_distances, one_to_a_cube, ramp

SPANNING_M = 0.04
"""Where trouser legs touch, the crease is nearer than this to the bare legs. A skirt passes further out."""
LEVELS_M = 0.04
"""The legs are judged over stretches of about this length."""
AROUND_M = (0.45, 0.25)
"""Along the cloth from where it spans the legs, these are the distances at which it stops and starts to count
as a skirt."""
FALLOFF = 4
"""The power of the distance by which a leg's pull on the cloth fades. At 4, cloth that lies on a leg follows
it alone, and the leg stays inside."""


def skirt_shares(
    graph: Graph,
    body: FittedBody,
    vertex: Int[np.ndarray, " nodes"],
    gaps: Float[np.ndarray, " nodes"],
    torn: Bool[np.ndarray, " edges"],
) -> Float[np.ndarray, " nodes"]:
    """From 0 to 1. `vertex` is each node's spot on the body, and `gaps` how far it is from the bare skin."""
    left, right = (body.in_part(f"{side}_leg")[vertex] for side in SIDES)
    start, end = graph.edges.T
    across = graph.edges[torn & (left[start] & right[end] | right[start] & left[end])].ravel()
    if not len(across):
        return np.zeros(len(graph))
    heights = body.bare_rest[vertex, 1]
    levels = np.arange(heights[across].min(), heights[across].max() + LEVELS_M, LEVELS_M / 2)
    kernel = np.exp(-(((levels[:, None] - heights[across]) / LEVELS_M) ** 2)) * np.sqrt(graph.areas[across])
    spanned = np.interp(
        heights[across], levels, kernel @ (gaps[across] > SPANNING_M) / (kernel.sum(1) + 1e-3)
    )
    spanning = across[(spanned > 0.4) & (gaps[across] > SPANNING_M / 2)]
    if np.sqrt(graph.areas[np.unique(spanning)]).sum() < 0.2:
        return np.zeros(len(graph))
    lower = left | right | body.in_part("trunk")[vertex]
    reach = geodesic_distances(graph.places, graph.edges[lower[graph.edges].all(1)], spanning, AROUND_M[0])
    hem, waist = np.quantile(heights[spanning], 0.02), body.pose.rest_joints[0, 1]
    hanging = ramp(heights, hem - 0.06, hem) * ramp(heights, waist, waist - 0.12)
    return ramp(reach.clip(max=1), *AROUND_M) * np.maximum(hanging, ramp(gaps, 0.02, 0.05) * (left | right))


def skirt_weights(places: Points, body: FittedBody) -> Float[np.ndarray, "points joints"]:
    """By place alone, so that the two sides of the cloth, and its folds, move together."""
    wearing = np.flatnonzero((body.in_part("leg") | body.in_part("trunk")) & body.exposed)
    wearing = wearing[one_to_a_cube(body.bare_rest[wearing], 0.04)]
    skin, weights = body.bare_posed[wearing], body.weights[wearing].copy()
    squares = dots(places, places)[:, None] + dots(skin, skin) - 2 * places @ skin.T
    pulls = (squares + 0.03**2) ** (-FALLOFF / 2 - 1)
    return pulls @ weights / pulls.sum(1, keepdims=True)
