"""Surface that its colour or its place shows to be another part's, which touched it in the scan."""

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.triangles import geodesic_distances, nearest_sources, quick_tree
from odin_engine.rigging.weights import Transfer

STAIN, STAIN_M = 0.1, 0.024
"""A difference in colour that shows, where a channel runs to 1; and how far from a bridge it is sought."""
SKIN_SHADES, SKIN_HUES = 0.25, 0.09
"""One person's skin differs less than this in colour, and in that colour's direction. Grey is 0.2 away."""
UNDER_HAND_M = 0.014
"""How far a fitted finger commonly is from the scanned one."""
OVER_SUNK_HAND_M = 0.03
"""A hand in a pocket is fitted too deep, and its thumb may lie outside. With no colour to tell it by, all
goes that is this near the surface over the hand."""
FINGER_M, RARE = 0.14, 0.2
"""A finger that the fit missed lies wholly within the first of the fitted hand. A colour that has more than
the second share of the surface there is the clothes' own."""

Colours = Float[np.ndarray, "nodes 3"]


def is_skin(colours: np.ndarray, tone: Float[np.ndarray, " 3"]) -> np.ndarray:
    """Whether these colours could be of the same person's skin as `tone`."""
    return (lengths(colours - tone) < SKIN_SHADES) & (lengths(unit(colours) - unit(tone)) < SKIN_HUES)


def stained(graph: Graph, transfer: Transfer, colours: Colours) -> Bool[np.ndarray, " nodes"]:
    """Nodes beside a bridge that have the colour of its far side, and so are that side's."""
    bridges, edges = graph.edges[transfer.bridges], graph.edges[~transfer.bridges]
    if not len(bridges) or not colours.any():
        return np.zeros(len(graph), bool)
    ends, opposite = np.unique(bridges), np.arange(len(graph))
    opposite[bridges] = bridges[:, ::-1]
    beside = np.isfinite(geodesic_distances(graph.places, edges, ends, STAIN_M))
    inland = colours[nearest_sources(graph.places, edges, np.flatnonzero(~beside), 4 * STAIN_M)]
    far_side = inland[opposite[nearest_sources(graph.places, edges, ends, STAIN_M)]]
    return (
        beside
        & (lengths(colours - inland) > STAIN + lengths(colours - far_side) / 2)
        & (lengths(inland - far_side) > 2 * STAIN)
    )


def handprints(
    graph: Graph,
    vertex: Int[np.ndarray, " nodes"],
    colours: Colours,
    body: FittedBody,
    hands: Bool[np.ndarray, " verts"],
) -> Bool[np.ndarray, " nodes"]:
    """What these replaced hands leave on the part that they touched. No finger is fitted exactly."""
    touched = ~(body.in_part("arm") | body.in_part("head"))[vertex]
    if not (hands.any() and touched.any()):
        return np.zeros(len(graph), bool)
    found = within_reach(graph.places, body.posed[hands], UNDER_HAND_M)
    if colours.any():
        return touched & (found | _stray_fingers(graph, vertex, colours, body, hands, touched))
    over = np.flatnonzero(touched)[quick_tree(graph.places[touched]).query(body.posed[hands])[1]]
    is_sunk = dots(graph.places[over] - body.posed[hands], graph.normals[over]) > UNDER_HAND_M
    if is_sunk.any():
        found |= within_reach(graph.places, graph.places[over[is_sunk]], OVER_SUNK_HAND_M)
    return touched & found


def _stray_fingers(
    graph: Graph,
    vertex: np.ndarray,
    colours: Colours,
    body: FittedBody,
    hands: np.ndarray,
    touched: np.ndarray,
) -> Bool[np.ndarray, " nodes"]:
    """Islands of skin on the clothes. Bare skin there is no island."""
    found = np.zeros(len(graph), bool)
    near = within_reach(graph.places, body.posed[hands], FINGER_M)
    # A hand in a pocket has the pocket's colour, and its thumb the face's.
    for skin in (hands[vertex], body.in_face[vertex]):
        if skin.any():
            alike = touched & is_skin(colours, np.median(colours[skin], 0))
            island = graph.components_of(alike)
            is_rare = graph.areas @ (alike & near) < RARE * graph.areas @ (touched & near)
            found |= alike & ~np.isin(island, island[~near]) & is_rare
    return found | graph.beside(found)
