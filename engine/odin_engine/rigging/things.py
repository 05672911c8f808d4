"""Whatever stands clear of the body, judged as a whole: a prop, a thing that a hand holds, or worn."""

import numpy as np
from jaxtyping import Bool, Int

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.drapery import DRAPED_M, Bearings
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import ON_BODY_M, Ground
from odin_engine.rigging.recognition import RECOGNISED, Recognition
from odin_engine.rigging.skirts import upright
from odin_engine.rigging.triangles import geodesic_distances, quick_tree

ENCLOSING = 0.62
"""The share of all directions from a bone in which a garment lies. A seat with a back fills about half."""
MOSTLY_GOWN = 0.75
"""A thing of which this share is plainly a gown is all gown. The rest is the flanks of its folds."""
LEAST_PROP_M2, LEAST_REACH_M = 0.006, 0.12
"""A thing that is smaller, or that reaches less far from the body, is a fold or a trimming."""
LARGEST_CARRIED_M2, LARGEST_ON_LIMB_M2, LARGEST_STAFF_M2 = 1.5, 0.6, 0.35
"""A larger thing is furniture: if it is on the back or in a hand; if it touches a limb or a hip; and if it is
in a hand but stands on the ground."""
GRIP_M = 0.1
"""A held thing stands clear of the body within this of the hand."""
BY_ARM, BY_HIP, MOSTLY_OUTWARD = 0.5, 0.12, 0.7
"""It is held if the first share of it is nearest the forearms. The second will do for a bag against the hip,
which unlike a coat's flap neither faces mostly outward nor hangs before both legs."""
LONGEST_BAG_M = 0.5
"""What lies along more of a leg than this is drapery, and a staff is taller."""
LEAST_BAG_M2, BAG_ASIDE_M, BAG_HEIGHTS_M = 0.025, 0.17, (-0.3, 0.1)
"""A bag on a strap shows the first, and its middle lies so far beside the pelvis, between these heights."""
SHOE_M, FILLET_M = (0.1, 0.33), 0.008
"""A large shoe reaches so far beside and before its ankle. Under the last height it curves into the floor."""
DRAPERY = 0.12
"""A thing of which this share lies over hidden skin is a fold of a robe, unless it reaches further."""
BETWEEN_HANDS_M, FINGER_M = 0.7, 0.01
"""Along a pole from hand to hand is less than the first, and by way of the arms is twice that. Within the
second of the skin, the surface is a finger's."""


def judge_things(
    graph: Graph,
    body: FittedBody,
    bearings: Bearings,
    ground: Ground,
    clear: Bool[np.ndarray, " nodes"],
    draped: np.ndarray,
    gown: np.ndarray,
    recognised: Recognition,
) -> tuple[Bool[np.ndarray, " nodes"], Int[np.ndarray, " nodes"]]:
    """Which clear nodes are props, and for each the side whose hand holds it, or -1. The rest are worn."""
    props, holders, thing = np.zeros(len(graph), bool), np.full(len(graph), -1), graph.components_of(clear)
    above_waist = ((body.weight_below("spine1") > 0.5) & ~body.in_part("arm"))[bearings.nearest]
    sits = upright(body) is None
    for number in np.flatnonzero(np.bincount(thing, graph.areas * clear) > LEAST_PROP_M2):
        nodes = thing == number
        is_drapery = np.average(draped[nodes], weights=graph.areas[nodes]) > DRAPERY
        if bearings.gaps[nodes].max() < (DRAPED_M[0] if is_drapery else LEAST_REACH_M):
            continue
        is_gown = np.average(gown[nodes], weights=graph.areas[nodes]) > MOSTLY_GOWN
        is_clothing = recognised.is_person(nodes)
        # A seat that the legs sink into surrounds them too.
        is_seat = sits and np.average(recognised.scenery[nodes], weights=graph.areas[nodes]) > 0.5
        if is_gown or is_clothing or (not is_seat and _enclosure(graph.only(nodes), body) > ENCLOSING):
            continue
        area, stands = graph.areas[nodes].sum(), ground.bears(graph.places[nodes])
        side = _holder(graph, nodes, bearings, body)
        is_staff = area < LARGEST_STAFF_M2 and np.ptp(graph.places[nodes] @ ground.up) > LONGEST_BAG_M
        if side is not None and (is_staff if stands else area < LARGEST_CARRIED_M2):
            holders[nodes] = side
        else:
            on_back = graph.areas[nodes & above_waist].sum() > area / 2
            props[nodes] = stands or area > (LARGEST_CARRIED_M2 if on_back else LARGEST_ON_LIMB_M2)
    return props, _in_one_hand(graph, bearings, holders)


def _in_one_hand(
    graph: Graph, bearings: Bearings, holders: Int[np.ndarray, " nodes"]
) -> Int[np.ndarray, " nodes"]:
    """What leads from one hand's thing to the other's is one thing, and goes whole with the larger part."""
    if not ((holders == 0).any() and (holders == 1).any()):
        return holders
    left, right = (
        geodesic_distances(graph.places, graph.edges, np.flatnonzero(holders == side), BETWEEN_HANDS_M)
        for side in range(len(SIDES))
    )
    if (way := left + right).min() > BETWEEN_HANDS_M:
        return holders
    held, between = holders >= 0, (way < way.min() + ON_BODY_M) & (bearings.gaps > FINGER_M)
    return np.where(held | between, np.bincount(holders[held], graph.areas[held]).argmax(), -1)


def _enclosure(thing: Graph, body: FittedBody) -> float:
    """The largest share of the directions from a place on the trunk's or the legs' bones that it fills."""
    joints = body.pose.joints[: body.joint("head") + 1]
    places = np.vstack([joints, (joints[1:] + joints[list(body.pose.parents[1 : len(joints)])]) / 2])
    places = places[~body.invented[quick_tree(body.bare_posed).query(places)[1]]]
    away = thing.places - places[:, None]
    distances = lengths(away)
    # Only the far side of a shell counts. A cloud has no sides, and its points face every way on average.
    facing = np.where(thing.meshed, dots(away, thing.normals).clip(0) / distances, 0.6)
    return float((facing / distances.clip(ON_BODY_M) ** 2 @ thing.areas).max(initial=0) / (4 * np.pi))


def _holder(graph: Graph, nodes: np.ndarray, bearings: Bearings, body: FittedBody) -> int | None:
    """The side whose hand holds a thing, if any does."""
    shares, nearest = graph.areas[nodes] / graph.areas[nodes].sum(), bearings.nearest[nodes]
    by_arm = [shares @ (body.weight_below(f"{side}_elbow") > 0.5)[nearest] for side in SIDES]
    side = int(np.argmax(by_arm))
    before_both = min(shares @ body.in_part(f"{each}_leg")[nearest] for each in SIDES) > BY_HIP
    is_long = np.ptp(body.bare_rest[nearest[body.in_part("leg")[nearest]], 1].tolist() or 0) > LONGEST_BAG_M
    is_flap = (
        before_both or is_long or shares @ (bearings.facing * graph.meshed > 0.5)[nodes] > MOSTLY_OUTWARD
    )
    is_gripped = within_reach(body.bare_posed[body.hands[side]], graph.places[nodes], GRIP_M).any()
    least = BY_ARM if is_flap else BY_HIP if graph.meshed[nodes].any() else (BY_ARM + BY_HIP) / 2
    return side if is_gripped and sum(by_arm) > least else None


def hip_bags(
    graph: Graph,
    body: FittedBody,
    bearings: Bearings,
    worn: Bool[np.ndarray, " nodes"],
    recognised: Recognition,
) -> Bool[np.ndarray, " nodes"]:
    """The `worn` things that hang beside a hip. One in front of a thigh is better off following that."""
    bags, thing = np.zeros(len(graph), bool), graph.components_of(worn)
    for number in np.flatnonzero(np.bincount(thing, graph.areas * worn) > LEAST_BAG_M2):
        areas = graph.areas * (thing == number)
        x, y, _ = (areas @ graph.places / areas.sum() - body.pose.joints[0]) @ body.pose.turns[0]
        is_beside = abs(x) > BAG_ASIDE_M and BAG_HEIGHTS_M[0] < y < BAG_HEIGHTS_M[1]
        if is_beside and areas @ body.in_part("arm")[bearings.nearest] < BY_ARM * areas.sum():
            bags |= (thing == number) & (areas @ recognised.carried > RECOGNISED * areas.sum())
    return bags


def toecaps(
    graph: Graph, body: FittedBody, ground: Ground, scenery: Bool[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """What was taken for scenery, but only rises from the floor where a long shoe would go on."""
    found = np.zeros(len(graph), bool)
    if not ground.nodes.any():
        return found
    raised = scenery & (graph.places @ ground.up > ground.height + FILLET_M)
    thing = graph.components_of(raised)
    on_person = np.isin(thing, thing[graph.edges[~scenery[graph.edges].all(1)]])
    for side in SIDES:
        ankle = body.joint(f"{side}_ankle")
        ahead = unit(np.cross(body.pose.turns[ankle, :, 0], ground.up))
        away = graph.places - body.pose.joints[ankle]
        aside, before, above = (away @ np.array([np.cross(ahead, ground.up), ahead, ground.up]).T).T
        in_shoe = (abs(aside) < SHOE_M[0]) & (before > 0) & (before < SHOE_M[1]) & (above < 0)
        found |= raised & on_person & ~np.isin(thing, thing[~in_shoe])
    return found
