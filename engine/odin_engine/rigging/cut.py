"""What of the person's scanned surface the character does without: seams, shreds and shapeless hands."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from odin_engine.geometry.components import components
from odin_engine.geometry.sampling import face_normals
from odin_engine.geometry.vectors import dots
from odin_engine.rigging.drapery import scraps
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import STRENGTH, Graph
from odin_engine.rigging.limbs import buried_feet, lost_hands, missing_limbs, off_bare_feet
from odin_engine.rigging.skirts import upright
from odin_engine.rigging.stains import handprints, stained
from odin_engine.rigging.triangles import (
    Points,
    edge_lengths,
    geodesic_distances,
    group_means,
    mask_of,
)
from odin_engine.rigging.weights import Transfer

TRIM_M = 0.008
"""Beside a cut the surface curls toward the other part, and has its colour, for about this far."""
DOUBTFUL_M, DOUBTFUL_TRUST = 0.024, 0.15
"""This near a cut, a node that the body explains less than this is probably on the wrong side."""
WEB_M, WEB_STRETCH = 0.06, 1.8
"""This near a cut, an edge that un-posing stretches so many times is the web that the cut leads to."""
NARROWEST_M = 0.014
"""Half the width of the narrowest strip that is left between cuts."""
LARGEST_SHRED_M2, LARGEST_DOUBTFUL_SHRED_M2 = 0.003, 0.05
"""A piece that a cut reaches is dropped if it is smaller than a palm, or than a limb if it fits ill."""
LARGEST_ISLAND_M2 = 0.012
"""One that it sets loose from the figure is dropped up to this size. It would be a lump in its patch."""
CAVITY_M = 0.016
"""Surface this far under the body and its offsets is inside the figure."""
LARGEST_BUBBLE_M2 = 0.001
"""A ball of about a finger's width."""
SHOE_M = (0.008, 0.04)
"""Between these heights over its floor, a foot's surface is a heel or a toecap, however ill it fits."""
STUMP_M, STUMP_TRUST = 0.09, 0.4
"""This near a missing limb or a prop, a node that the body explains less is the stump's cap or the prop's."""


@dataclass(frozen=True)
class Cut:
    clearances: Float[np.ndarray, " nodes"]
    """Positive where the surface is kept. It is a distance, so that its zero is a smooth line on any mesh."""
    lost_hands: Bool[np.ndarray, " sides"]
    replaced: Bool[np.ndarray, " verts"]
    """The body's vertices that the character takes as they are."""
    missing: Bool[np.ndarray, " verts"]
    """Those of limbs that the scan lacks."""
    veiled: Bool[np.ndarray, " verts"]
    """Those of legs that a gown hides. Its hem is closed flat instead."""
    hem_m: float | None
    """On the resting body, of a skirt whose back is hidden because its wearer does not stand."""


def plan_cut(
    graph: Graph,
    transfer: Transfer,
    rest: Points,
    colours: Float[np.ndarray, "nodes 3"],
    body: FittedBody,
    on_scenery: Bool[np.ndarray, " nodes"],
    over_floor: Float[np.ndarray, " nodes"],
    protected: Bool[np.ndarray, " nodes"],
    is_bare: bool,
) -> Cut:
    severed = on_scenery | mask_of(graph.edges[transfer.bridges], len(graph))
    hands, invented = lost_hands(graph, transfer.vertex, body, severed, protected), body.invented
    under_no_skirt, on_props = transfer.skirt.shares < 0.5, on_scenery & (over_floor > SHOE_M[1])
    misshapen = off_bare_feet(graph, transfer.vertex, colours, body, on_props) & is_bare
    feet = buried_feet(graph.areas, transfer.vertex, body, on_scenery & under_no_skirt, misshapen, protected)
    replaced = invented | feet | body.hands[hands].any(0)
    dropped = (replaced | mask_of(body.edges[invented[body.edges].any(1)], len(invented)))[transfer.vertex]
    veiled = body.in_part("leg") & (transfer.skirt.veil > 0.5)
    if (missing := missing_limbs(graph, body) & ~veiled | invented).any():
        from_missing = geodesic_distances(body.bare_rest, body.edges, np.flatnonzero(missing), STUMP_M)
        dropped |= np.isfinite(from_missing)[transfer.vertex] & (transfer.trust < STUMP_TRUST)
    dropped |= _left_of_props(graph, transfer, body, on_props)
    if is_bare:
        dropped |= scraps(graph, transfer.vertex, body, on_props) & (transfer.skirt.covered < 0.5)
    touching = body.hands[hands & (body.hands[:, transfer.vertex] & severed).any(1)].any(0)
    dropped |= stained(graph, transfer, colours) | handprints(graph, transfer.vertex, colours, body, touching)
    dropped |= _opened_cavities(graph, transfer, body, severed)
    dropped |= _bubbles(graph) & severed.any()
    doubtful = (transfer.trust < DOUBTFUL_TRUST) & ((over_floor < SHOE_M[0]) | (over_floor > SHOE_M[1]))
    at_ends = (body.in_part("head") | (body.hands | body.feet).any(0))[transfer.vertex]
    clearances = _clearances(graph, transfer, rest, severed, dropped, doubtful, at_ends, protected)
    hem_m = transfer.skirt.sway.hem_m if transfer.skirt.sway and upright(body) is None else None
    return Cut(clearances, hands, replaced, missing, veiled, hem_m)


def _opened_cavities(graph: Graph, transfer: Transfer, body: FittedBody, severed: np.ndarray) -> np.ndarray:
    """Surface inside the figure that a cut breaks into. Its rims would tangle with those of the outside."""
    vertex = transfer.vertex
    depths = dots(body.posed[vertex] - graph.places, body.normals[vertex])
    inside = (transfer.lining | (depths > CAVITY_M)) & ~body.in_part("head")[vertex]
    if transfer.skirt.shares.any():
        inside &= body.weight_below("spine1")[vertex] > 0.5
    cavity = graph.components_of(inside)
    return (
        inside
        & np.isin(cavity, cavity[severed])
        & (np.bincount(cavity, graph.areas)[cavity] > LARGEST_SHRED_M2)
    )


def _bubbles(graph: Graph) -> Bool[np.ndarray, " nodes"]:
    """Tiny voids, which fusing leaves where two parts touch, and which would float free when they part."""
    piece = components(graph.edges, len(graph))
    corners, owner = graph.places[graph.faces], piece[graph.faces[:, 0]]
    inside = graph.places[np.unique(piece, return_index=True)[1]][owner]
    volumes = np.bincount(owner, dots(face_normals(corners), corners[:, 0] - inside), len(graph))
    is_void = (volumes <= 0) & (np.bincount(piece, graph.areas, len(graph)) < LARGEST_BUBBLE_M2)
    # An open piece is a stitch or a lace.
    is_void[piece[graph.edges[graph.strengths < STRENGTH, 0]]] = False
    return is_void[piece] & graph.meshed


def _left_of_props(
    graph: Graph, transfer: Transfer, body: FittedBody, on_props: np.ndarray
) -> Bool[np.ndarray, " nodes"]:
    """Nodes beside a prop that the body explains ill. It explains no heel or toecap well."""
    in_feet = body.feet.any(0)[transfer.vertex]
    reach = geodesic_distances(graph.places, graph.edges, np.flatnonzero(on_props), STUMP_M)
    is_ill = transfer.trust < np.where(in_feet, DOUBTFUL_TRUST, STUMP_TRUST)
    return np.isfinite(reach) & is_ill & (transfer.skirt.shares < 0.5)


def _islands(graph: Graph, inland: np.ndarray, cut: np.ndarray) -> Bool[np.ndarray, " nodes"]:
    """What at most a thin neck joins to the figure. A belt or a lock of hair was never part of it."""
    core = graph.components_of(inland & ~graph.beside(cut))
    mainland = np.bincount(core, graph.areas)[core] > LARGEST_ISLAND_M2
    return ~graph.beside(mainland) & graph.main_piece & graph.meshed


def _clearances(
    graph: Graph,
    transfer: Transfer,
    rest: Points,
    severed: Bool[np.ndarray, " nodes"],
    replaced: Bool[np.ndarray, " nodes"],
    doubtful: Bool[np.ndarray, " nodes"],
    at_ends: Bool[np.ndarray, " nodes"],
    protected: Bool[np.ndarray, " nodes"],
) -> Float[np.ndarray, " nodes"]:
    edges = graph.edges[~transfer.bridges]

    def reach(nodes: np.ndarray, limit: float) -> np.ndarray:
        return geodesic_distances(graph.places, edges, np.flatnonzero(nodes), limit).clip(max=limit)

    from_cut = reach(severed | replaced, WEB_M)
    growth = edge_lengths(rest, edges) - WEB_STRETCH * edge_lengths(graph.places, edges)
    webbed = mask_of(edges[growth > 0.002], len(graph)) & (from_cut < WEB_M)
    dropped = replaced | (webbed | doubtful & (from_cut < DOUBTFUL_M)) & (transfer.skirt.shares < 0.5)

    inland = reach(dropped | severed, 2 * NARROWEST_M) > NARROWEST_M
    inland &= ~(_islands(graph, inland, dropped | severed) & ~at_ends)
    dropped |= reach(inland, 2 * NARROWEST_M) > 1.5 * NARROWEST_M
    piece = components(edges[~dropped[edges].any(1)], len(graph))
    loosened = np.isin(piece, piece[edges[dropped[edges].any(1)]]) | np.isin(piece, piece[severed])
    fits_ill = group_means(np.maximum(transfer.trust, transfer.skirt.shares), piece, graph.areas) < 0.4
    largest = np.where(fits_ill, LARGEST_DOUBTFUL_SHRED_M2, LARGEST_SHRED_M2)
    dropped |= loosened & (np.bincount(piece, graph.areas)[piece] < largest)
    dropped &= ~protected

    halves = np.sqrt(graph.areas) / 2
    kept = np.minimum(
        reach(severed, 4 * TRIM_M) + halves - TRIM_M, reach(dropped, 4 * TRIM_M) - halves.clip(max=TRIM_M)
    )
    return np.where(protected, 4 * TRIM_M, np.where(dropped, -halves, kept))
