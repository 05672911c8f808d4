"""Which of a scan's nodes are scenery, and which are a thing that a hand holds.

Whatever stands clear of the body is judged as a whole. A minimum cut then finds where it meets the person,
which is the shortest way round along the creases.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.drapery import DRAPED_M, Bearings, on_one_side, over_hidden_skin, rags
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import CLEAR_OF_BODY_M, ON_BODY_M, Ground
from odin_engine.rigging.skirts import find_gown
from odin_engine.rigging.triangles import geodesic_distances, mask_of, quick_tree, ramp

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
APART_M, LONGEST_CHAIN = 0.15, 8
"""A separate object belongs to the person if it is this near, or near one of a chain of objects that is."""
LARGEST_SPECK_M2, ADRIFT_M = 0.002, 0.03
"""A scanner's speck is smaller than the first, and further than the second from any real surface."""
DRAPERY = 0.12
"""A thing of which this share lies over hidden skin is a fold of a robe, unless it reaches further."""
LEAST_LOOSE_RAG_M2 = 0.03
"""A smaller piece that hangs on no prop would float in the air as scenery, and is left to the person."""
BESIDE_PROP_M = 0.25
"""Within this of a prop, along the surface, what stands off the body is more likely the prop than a fold."""
SEAM_M, CREASE_DISCOUNT = 0.03, 0.9
"""A metre of cut across a smooth surface costs as much as so many square metres labelled wrongly. Along a
crease it costs this share less."""


@dataclass(frozen=True)
class Labels:
    scenery: Bool[np.ndarray, " nodes"]
    rigid: Int[np.ndarray, " nodes"]
    """The joint that alone carries the node, or -1."""


def label_nodes(graph: Graph, body: FittedBody, ground: Ground, known: Float[np.ndarray, " nodes"]) -> Labels:
    """`known` is 1 for scenery, -1 for the person, and 0 to guess."""
    bearings = Bearings.of(graph, body)
    gaps, nearest = bearings.gaps, bearings.nearest
    settled = _apart(graph, gaps, ground.nodes | (known > 0))
    clear, gown = (gaps > CLEAR_OF_BODY_M) & ~settled, find_gown(graph, body, nearest, gaps) & ~settled
    draped = np.maximum(over_hidden_skin(graph, body, bearings), gown)
    props, holders = _judge_things(graph, body, bearings, ground, clear, draped, gown)
    on_body = np.where(
        clear, 0.3, ramp(gaps, CLEAR_OF_BODY_M, ON_BODY_M / 2) * ramp(bearings.facing, 0.2, 0.7)
    )
    off_body = ramp(gaps, ON_BODY_M * 2 / 3, CLEAR_OF_BODY_M)

    foreign, beside = props | settled, np.zeros(len(graph))
    if props.any():
        laid_on = on_one_side(graph, body, bearings, foreign) * (holders < 0) * ~gown
        beside = _beside_props(graph, props | rags(graph, body, bearings, laid_on > 0.5), off_body, laid_on)
        draped *= 1 - laid_on
    leaning = beside - on_body * (1 - beside) - 1.6 * draped
    scenery = _minimum_cut(graph, np.where(known, 1e3 * known, np.where(settled, 2, leaning)))
    piece = graph.components_of(scenery)
    scenery &= np.isin(piece, piece[foreign]) | (np.bincount(piece, graph.areas)[piece] > LEAST_LOOSE_RAG_M2)
    scenery = np.where(known, known > 0, scenery)

    rigid = np.full(len(graph), -1)
    for side in np.unique(holders[holders >= 0]):
        grip = (holders == side) | body.hands[side][nearest] & (gaps < CLEAR_OF_BODY_M)
        beside = within_reach(graph.places, graph.places[holders == side], GRIP_M) * off_body
        held = _minimum_cut(graph, np.where(grip, 2, beside - on_body * (1 - beside))) & ~scenery
        rigid[held] = body.joint(f"{SIDES[side]}_wrist")
    return Labels(scenery, rigid)


def _beside_props(
    graph: Graph, props: Bool[np.ndarray, " nodes"], off_body: np.ndarray, laid_on: np.ndarray
) -> Float[np.ndarray, " nodes"]:
    """From 0 to 1: what stands off the body near a prop, and cloth that leads from one over the skin."""
    reach = geodesic_distances(graph.places, graph.edges, np.flatnonzero(props), BESIDE_PROP_M).clip(max=1)
    sheet = graph.components_of(laid_on > 0.5)
    near, led_to = ramp(reach, BESIDE_PROP_M, BESIDE_PROP_M / 2), np.isin(sheet, sheet[reach < ON_BODY_M])
    return np.maximum(near * off_body, led_to * laid_on)


def _apart(graph: Graph, gaps: np.ndarray, ground: Bool[np.ndarray, " nodes"]) -> Bool[np.ndarray, " nodes"]:
    """The ground, and objects near neither the body nor anything that is, as a blade is near its hilt."""
    piece = graph.components_of(~ground)
    specks = (np.bincount(piece, graph.areas)[piece] < LARGEST_SPECK_M2) & graph.meshed
    joined = np.isin(piece, piece[gaps < np.where(specks, ADRIFT_M, APART_M)]) & ~ground
    for _ in range(LONGEST_CHAIN):
        before = joined.sum()
        for among, reach in ((~specks, APART_M), (specks, ADRIFT_M)):
            if joined.any() and len(others := np.flatnonzero(among & ~joined & ~ground)):
                near = within_reach(graph.places[others], graph.places[joined], reach)
                joined |= np.isin(piece, piece[others[near]])
        if joined.sum() == before:
            break
    return ~joined


def _judge_things(
    graph: Graph,
    body: FittedBody,
    bearings: Bearings,
    ground: Ground,
    clear: Bool[np.ndarray, " nodes"],
    draped: np.ndarray,
    gown: np.ndarray,
) -> tuple[Bool[np.ndarray, " nodes"], Int[np.ndarray, " nodes"]]:
    """Which clear nodes are props, and for each the side whose hand holds it, or -1. The rest are worn."""
    props, holders, thing = np.zeros(len(graph), bool), np.full(len(graph), -1), graph.components_of(clear)
    above_waist = ((body.weight_below("spine1") > 0.5) & ~body.in_part("arm"))[bearings.nearest]
    for number in np.flatnonzero(np.bincount(thing, graph.areas * clear) > LEAST_PROP_M2):
        nodes = thing == number
        is_drapery = np.average(draped[nodes], weights=graph.areas[nodes]) > DRAPERY
        if bearings.gaps[nodes].max() < (DRAPED_M[0] if is_drapery else LEAST_REACH_M):
            continue
        is_gown = np.average(gown[nodes], weights=graph.areas[nodes]) > MOSTLY_GOWN
        if is_gown or _enclosure(graph.only(nodes), body) > ENCLOSING:
            continue
        area, stands = graph.areas[nodes].sum(), ground.bears(graph.places[nodes])
        side = _holder(graph, nodes, bearings, body)
        is_staff = area < LARGEST_STAFF_M2 and np.ptp(graph.places[nodes] @ ground.up) > LONGEST_BAG_M
        if side is not None and (is_staff if stands else area < LARGEST_CARRIED_M2):
            holders[nodes] = side
        else:
            on_back = graph.areas[nodes & above_waist].sum() > area / 2
            props[nodes] = stands or area > (LARGEST_CARRIED_M2 if on_back else LARGEST_ON_LIMB_M2)
    return props, holders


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


def _minimum_cut(graph: Graph, leaning: Float[np.ndarray, " nodes"]) -> Bool[np.ndarray, " nodes"]:
    """The nodes on the positive side. Each pays its area times its leaning for being on the other."""
    if not (leaning > 0).any():
        return leaning > 0
    start, end = graph.edges.T
    along = graph.places[end] - graph.places[start]
    concavity = -dots(graph.normals[end] - graph.normals[start], unit(along))
    costs = SEAM_M * graph.strengths * lengths(along) * (1 - CREASE_DISCOUNT * ramp(concavity, 0, 0.35))
    count, nodes, pulls = len(graph), np.arange(len(graph)), leaning * graph.areas
    source, sink = count, count + 1
    rows = np.concatenate([start, end, np.where(pulls > 0, source, nodes)])
    columns = np.concatenate([end, start, np.where(pulls > 0, nodes, sink)])
    # The solver takes whole numbers: square millimetres, capped so that no sum overflows.
    capacities = np.ceil(1e6 * np.concatenate([costs, costs, abs(pulls)])).clip(max=3e4).astype(np.int32)
    network = coo_matrix((capacities, (rows, columns)), (count + 2, count + 2)).tocsr()
    residual = network - maximum_flow(network, source, sink).flow
    return mask_of(breadth_first_order(residual > 0, source, return_predecessors=False), count + 2)[:count]
