"""Limbs that the scan lacks, and hands or feet that it has only in part. The body's own take their place."""

from itertools import product

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.components import components
from odin_engine.geometry.vectors import dots, lengths
from odin_engine.rigging.drapery import BARE_M
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import Ground
from odin_engine.rigging.stains import is_skin
from odin_engine.rigging.triangles import geodesic_distances

UNSEEN_M = 0.03
"""Skin that is this far from the scan, even with its offsets, is not in it."""
SEEN_SEGMENT = 0.75
"""A doubted limb's segments are believed from the trunk down while they show this share of their skin."""
FINGER_M, FEWEST_FINGERS = 0.018, 4
"""A hand is whole if so many separate digits stand out by this much."""
HIDDEN_HAND, LARGEST_LUMP, FEWEST_HAND_NODES = 0.4, 1.5, 110
"""A hand with less than the first share of its area is hidden. A mitten with more than the second, or with
fewer vertices, was meant as it is."""
BURIED_FOOT = 0.48
"""A foot that shows less than this share of its area is sunk in its plinth. On a floor, two thirds show."""
MISSHAPEN_FOOT, BOOT = 0.25, 1.25
"""A bare foot with the first share of its area off the body's is partly the rock that it stood on. One with
the second share of the body's area is in a boot."""


def invented_limbs(body: FittedBody, ground: Ground) -> Bool[np.ndarray, " verts"]:
    """Doubted arms, and doubted legs that go through the floor. Other legs may only be hidden by a gown."""
    invented = np.zeros(len(body.rest), bool)
    for side, joints in product(SIDES, (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))):
        below = [body.weight_below(f"{side}_{joint}") > 0.9 for joint in joints]
        if body.doubted[below[1]].any() and ("wrist" in joints or ground.buries(body.bare_posed[below[0]])):
            for whole, lower in zip(below, [*below[1:], np.zeros_like(invented)], strict=True):
                segment = body.areas * (whole & ~lower)
                if segment @ (body.distances < UNSEEN_M / 2) < SEEN_SEGMENT * segment.sum():
                    invented |= whole
    return invented


def missing_limbs(graph: Graph, body: FittedBody) -> Bool[np.ndarray, " verts"]:
    """Skin that reaches from a stump out to a hand, a foot or a head where the scan has nothing."""
    unseen = body.distances > UNSEEN_M
    region, missing = components(body.edges[unseen[body.edges].all(1)], len(unseen)), np.zeros_like(unseen)
    for name in ("head", *(f"{side}_{joint}" for side in SIDES for joint in ("wrist", "ankle"))):
        end = (body.weight_below(name) > 0.5) & body.exposed
        away = graph.places - body.posed[end].mean(0)
        winding = graph.areas @ (dots(away, graph.normals) / lengths(away).clip(0.02) ** 3) / (4 * np.pi)
        # A foot inside a robe is unseen too.
        if np.average(unseen[end], weights=body.areas[end]) > 0.5 and winding < 0.4:
            missing |= np.isin(region, region[end & unseen])
    return missing


def lost_hands(
    graph: Graph,
    vertex: Int[np.ndarray, " nodes"],
    body: FittedBody,
    severed: Bool[np.ndarray, " nodes"],
    protected: Bool[np.ndarray, " nodes"],
) -> Bool[np.ndarray, " sides"]:
    """Which hands are hidden, cut into, or lumps whose fingers could not move."""
    lost = []
    for side, hand in zip(SIDES, body.hands, strict=True):
        nodes = hand[vertex]
        share = graph.areas[nodes].sum() / body.areas[hand].sum()
        could_be_lump = f"{side}_index1" in body.joint_names and nodes.sum() >= FEWEST_HAND_NODES
        is_suspect = (
            share < HIDDEN_HAND or severed[nodes].sum() > 5 or (could_be_lump and share < LARGEST_LUMP)
        )
        digits = _digits(graph.only(nodes), body.pose.joints[body.joint(f"{side}_wrist")])
        lost.append(is_suspect and digits < FEWEST_FINGERS and not protected[nodes].any())
    return np.array(lost)


def off_bare_feet(
    graph: Graph,
    vertex: Int[np.ndarray, " nodes"],
    colours: Float[np.ndarray, "nodes 3"],
    body: FittedBody,
    on_props: Bool[np.ndarray, " nodes"],
) -> Bool[np.ndarray, " nodes"]:
    """What stands off a bare figure's foot that a prop touches, with no colour to show that it is a shoe."""
    found = body.feet[body.feet[:, vertex[on_props]].any(1)].any(0)[vertex]
    if not (found.any() and (trunk := body.in_part("trunk")[vertex]).any()):
        return np.zeros(len(graph), bool)
    found[found] = body.nearest_bare(graph.places[found])[0] > BARE_M
    return found & is_skin(colours, np.median(colours[trunk], 0))


def buried_feet(
    areas: Float[np.ndarray, " nodes"],
    vertex: Int[np.ndarray, " nodes"],
    body: FittedBody,
    on_scenery: Bool[np.ndarray, " nodes"],
    misshapen: Bool[np.ndarray, " nodes"],
    protected: Bool[np.ndarray, " nodes"],
) -> Bool[np.ndarray, " verts"]:
    """Feet of which the scenery leaves only scraps, or bare ones that bring much of it along."""
    found = np.zeros(len(body.rest), bool)
    for side in SIDES:
        foot = body.weight_below(f"{side}_ankle") > 0.5
        is_cut = on_scenery[foot[vertex]].any() and not protected[foot[vertex]].any()
        share, astray = (areas @ (foot[vertex] & among) / (body.areas @ foot) for among in (True, misshapen))
        if is_cut and (share < BURIED_FOOT or (astray > MISSHAPEN_FOOT * share and share < BOOT)):
            found |= foot
    return found


def _digits(hand: Graph, wrist: Float[np.ndarray, " 3"]) -> int:
    """The most branches that a hand has at any one distance from its wrist."""
    if not len(hand):
        return 0
    gaps = lengths(hand.places - wrist)
    reach = geodesic_distances(hand.places, hand.edges, np.flatnonzero(gaps < gaps.min() + 0.03))
    reach[np.isinf(reach)] = 0
    levels = np.arange(0.02, reach.max(), FINGER_M / 3)
    return max((len(set(hand.components_of(reach > at)[reach > at + FINGER_M])) for at in levels), default=0)
