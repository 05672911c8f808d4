"""What of the person's scanned surface the character does without: seams, shreds and shapeless hands."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.triangles import (
    Points,
    components,
    edge_lengths,
    geodesic_distances,
    group_means,
    lengths,
    mask_of,
)
from odin_engine.rigging.weights import Transfer

TRIM_M = 0.008
"""Beside a cut the surface curls toward the other part, and has its colour, for about this far."""
DOUBTFUL_M, DOUBTFUL_TRUST = 0.03, 0.15
"""This near a cut, a node that the body explains less than this is probably on the wrong side."""
WEB_M, WEB_STRETCH = 0.06, 1.8
"""This near a cut, an edge that un-posing stretches so many times is the web that the cut leads to."""
NARROWEST_M = 0.014
"""Half the width of the narrowest strip that is left between cuts."""
LARGEST_SHRED_M2, LARGEST_DOUBTFUL_SHRED_M2 = 0.003, 0.05
"""A piece that cutting sets loose is dropped if it is smaller than a palm, or than a limb if it fits ill."""
FINGER_M, FEWEST_FINGERS = 0.018, 4
"""A hand is whole if so many separate digits stand out by this much."""
FEWEST_HAND_NODES, LARGEST_LUMP = 110, 1.5
"""A mitten with fewer vertices, or with more than this many times a hand's area, was meant as it is."""


@dataclass(frozen=True)
class Cut:
    clearances: Float[np.ndarray, " nodes"]
    """Positive where the surface is kept. It is a distance, so that its zero is a smooth line on any mesh."""
    lost_hands: Bool[np.ndarray, " sides"]


def plan_cut(
    graph: Graph,
    transfer: Transfer,
    rest: Points,
    body: FittedBody,
    on_scenery: Bool[np.ndarray, " nodes"],
    protected: Bool[np.ndarray, " nodes"],
) -> Cut:
    severed = on_scenery | mask_of(graph.edges[transfer.bridges], len(graph))
    hands = _lost_hands(graph, transfer, body, severed, protected)
    replaced = body.hands[hands].any(0)[transfer.vertex]
    return Cut(_clearances(graph, transfer, rest, severed, replaced, protected), hands)


def _lost_hands(
    graph: Graph, transfer: Transfer, body: FittedBody, severed: np.ndarray, protected: np.ndarray
) -> Bool[np.ndarray, " sides"]:
    """Which hands are hidden, or are lumps whose fingers could not move. `severed` nodes lie at a cut."""
    lost = []
    for side, hand in zip(SIDES, body.hands, strict=True):
        nodes = hand[transfer.vertex]
        share = graph.areas[nodes].sum() / body.areas[hand].sum()
        is_lump = f"{side}_index1" in body.joint_names and nodes.sum() >= FEWEST_HAND_NODES
        is_spoilt = share < 0.4 or severed[nodes].sum() > 5 or (is_lump and share < LARGEST_LUMP)
        wrist = body.pose.joints[body.joint(f"{side}_wrist")]
        lost.append(
            is_spoilt and not protected[nodes].any() and _digits(graph.only(nodes), wrist) < FEWEST_FINGERS
        )
    return np.array(lost)


def _digits(hand: Graph, wrist: Float[np.ndarray, " 3"]) -> int:
    """The most branches that a hand has at any one distance from its wrist."""
    if not len(hand):
        return 0
    gaps = lengths(hand.places - wrist)
    reach = geodesic_distances(hand.places, hand.edges, np.flatnonzero(gaps < gaps.min() + 0.03))
    reach[np.isinf(reach)] = 0
    levels = np.arange(0.02, reach.max(), FINGER_M / 3)
    return max((len(set(hand.components_of(reach > at)[reach > at + FINGER_M])) for at in levels), default=0)


def _clearances(
    graph: Graph,
    transfer: Transfer,
    rest: Points,
    severed: Bool[np.ndarray, " nodes"],
    replaced: Bool[np.ndarray, " nodes"],
    protected: Bool[np.ndarray, " nodes"],
) -> Float[np.ndarray, " nodes"]:
    edges = graph.edges[~transfer.bridges]

    def reach(nodes: np.ndarray, limit: float) -> np.ndarray:
        return geodesic_distances(graph.places, edges, np.flatnonzero(nodes), limit).clip(max=limit)

    from_cut = reach(severed, WEB_M)
    growth = edge_lengths(rest, edges) - WEB_STRETCH * edge_lengths(graph.places, edges)
    webbed = mask_of(edges[growth > 0.002], len(graph)) & (from_cut < WEB_M)
    doubtful = (transfer.trust < DOUBTFUL_TRUST) & (from_cut < DOUBTFUL_M)
    dropped = replaced | (webbed | doubtful) & (transfer.skirt < 0.5)

    inland = reach(dropped | severed, 2 * NARROWEST_M) > NARROWEST_M
    dropped |= reach(inland, 2 * NARROWEST_M) > 1.5 * NARROWEST_M
    piece = components(edges[~dropped[edges].any(1)], len(graph))
    loosened = np.isin(piece, piece[edges[dropped[edges].any(1)]]) | np.isin(piece, piece[severed])
    fits_ill = group_means(np.maximum(transfer.trust, transfer.skirt), piece, graph.areas) < 0.4
    largest = np.where(fits_ill, LARGEST_DOUBTFUL_SHRED_M2, LARGEST_SHRED_M2)
    dropped |= loosened & (np.bincount(piece, graph.areas)[piece] < largest)
    dropped &= ~protected

    halves = np.sqrt(graph.areas) / 2
    kept = np.minimum(
        reach(severed, 4 * TRIM_M) + halves - TRIM_M, reach(dropped, 4 * TRIM_M) - halves.clip(max=TRIM_M)
    )
    return np.where(protected, 4 * TRIM_M, np.where(dropped, -halves, kept))
