"""Which of a scan's nodes are scenery, and which are a thing that a hand holds.

A minimum cut finds where each thing meets the person, which is the shortest way round along the creases.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.vectors import lengths
from odin_engine.rigging.drapery import Bearings, on_one_side, over_hidden_skin, rags
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.gowns import find_gown, find_lap_gown
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import CLEAR_OF_BODY_M, ON_BODY_M, Ground
from odin_engine.rigging.recognition import RECOGNISED, Recognition
from odin_engine.rigging.things import GRIP_M, MOSTLY_GOWN, hip_bags, judge_things, toecaps
from odin_engine.rigging.triangles import edge_lengths, geodesic_distances, group_means, mask_of, ramp

APART_M, LONGEST_CHAIN = 0.15, 8
"""A separate object belongs to the person if it is this near, or near one of a chain of objects that is."""
LARGEST_SPECK_M2, ADRIFT_M = 0.002, 0.03
"""A scanner's speck is smaller than the first, and further than the second from any real surface."""
LEAST_LOOSE_RAG_M2 = 0.03
"""A smaller piece that hangs on no prop would float in the air as scenery, and is left to the person."""
RECOGNISED_GAP_M = (0.015, 0.03)
"""The network's edges are blurred, so it is believed only of what is this far off the skin."""
PANEL_RAD, PLANAR = 0.06, 0.985
"""On a flat face, normals stray less than the first from those around them, and their mean is as long as the
second. A person's back is as smooth, but more curved."""
LEAST_PANEL_M2, PANEL_ALOOF, PANEL_GAP_M = 0.03, 0.1, 0.055
"""It is half a seat or more, and this share of it is further from the skin than a jacket is."""
ON_FOREARM = 0.6
"""A held thing that meets the arm, and not the hand, by this share is the forearm's."""
LET_GO_M = (0.004, 0.015)
"""Between these distances from a second hand, the surface goes from being its fingers to the thing's."""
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
    lap_gown: Bool[np.ndarray, " nodes"]


def label_nodes(graph: Graph, body: FittedBody, ground: Ground, known: Float[np.ndarray, " nodes"]) -> Labels:
    """`known` is 1 for scenery, -1 for the person, and 0 to guess."""
    bearings = Bearings.of(graph, body)
    gaps, nearest = bearings.gaps, bearings.nearest
    settled = _apart(graph, gaps, ground.nodes | (known > 0))
    clear, recognised = (gaps > CLEAR_OF_BODY_M) & ~settled, Recognition(graph, gaps)
    gown = find_gown(graph, body, nearest, gaps) & ~settled
    # The network may take a whole gown for a pedestal. If it does not, it can tell what touches the gown.
    if gown.any() and np.quantile(recognised.scenery[gown], MOSTLY_GOWN) < 1 - RECOGNISED:
        gown &= recognised.scenery < RECOGNISED
    lap_gown = find_lap_gown(graph, body, bearings, recognised) & ~settled
    gown, clear = gown | lap_gown, clear & ~lap_gown
    draped = np.maximum(over_hidden_skin(graph, body, bearings), gown)
    props, holders = judge_things(graph, body, bearings, ground, clear, draped, gown, recognised)
    on_body, off_body = _on_and_off_body(bearings)
    if gown.any():
        # A leg that was only guessed may have been put into a prop, and claims nothing but the gown.
        unclaimed = (body.doubted & body.in_part("leg"))[nearest] & ~gown
        draped[unclaimed], off_body[unclaimed] = 0, 1

    foreign, free = props | settled, ~gown & (holders < 0)
    beside, laid_on = np.zeros((2, len(graph)))
    if props.any():
        laid_on = laid_on if gown.any() else on_one_side(graph, body, bearings, foreign) * free
        panels = _panels(graph, body, bearings, props) & free
        props |= rags(graph, body, bearings, laid_on > 0.5) | panels
        laid_on, beside = np.maximum(laid_on, panels), _near(graph, props) * off_body
    if (props | ground.nodes).any():
        seen = ramp(recognised.scenery, 0.5, RECOGNISED) * ramp(gaps, *RECOGNISED_GAP_M) * free
        laid_on = np.maximum(laid_on, seen)
        beside = np.maximum(beside, _leading_from(graph, props | ground.nodes, laid_on))
        draped *= 1 - laid_on
    leaning = beside - on_body * (1 - beside) - 1.6 * draped
    scenery = _minimum_cut(graph, np.where(known, 1e3 * known, np.where(settled, 2, leaning)))
    piece = graph.components_of(scenery)
    scenery &= np.isin(piece, piece[foreign]) | (np.bincount(piece, graph.areas)[piece] > LEAST_LOOSE_RAG_M2)
    scenery = np.where(known, known > 0, scenery & ~toecaps(graph, body, ground, scenery))
    rigid = _carriers(graph, body, bearings, holders)
    if (bags := hip_bags(graph, body, bearings, clear & ~scenery & (rigid < 0), recognised)).any():
        apart = np.maximum(off_body, bearings.facing < 0.3)
        beside = within_reach(graph.places, graph.places[bags], GRIP_M) * apart
        rigid[_minimum_cut(graph, np.where(bags, 2, beside - on_body * (1 - beside))) & (rigid < 0)] = (
            body.joint("pelvis")
        )
    return Labels(scenery, np.where(scenery, -1, rigid), lap_gown)


def _on_and_off_body(bearings: Bearings) -> tuple[Float[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]:
    """From 0 to 1: how plainly each node is the body's surface, and how plainly it stands off it."""
    gaps = bearings.gaps
    on_body = ramp(gaps, CLEAR_OF_BODY_M, ON_BODY_M / 2) * ramp(bearings.facing, 0.2, 0.7)
    return np.where(gaps > CLEAR_OF_BODY_M, 0.3, on_body), ramp(gaps, ON_BODY_M * 2 / 3, CLEAR_OF_BODY_M)


def _carriers(
    graph: Graph, body: FittedBody, bearings: Bearings, holders: Int[np.ndarray, " nodes"]
) -> Int[np.ndarray, " nodes"]:
    """The joint that carries each node of a held thing, down to where it meets the person; or -1."""
    gaps, nearest, (on_body, off_body) = bearings.gaps, bearings.nearest, _on_and_off_body(bearings)
    rigid = np.full(len(graph), -1)
    for side in np.unique(holders[holders >= 0]):
        hand, thing = body.hands[side][nearest], holders == side
        # What lies along the forearm, such as a wide sleeve or a shield, leaves the hand free.
        root = thing & (gaps < max(gaps[thing].min(), CLEAR_OF_BODY_M) + ON_BODY_M)
        in_hand = (body.in_part("arm") & ~body.hands.any(0))[nearest[root]].mean() < ON_FOREARM
        grip = thing | in_hand & hand & (gaps < CLEAR_OF_BODY_M)
        let_go = np.where(body.hands[1 - side][nearest], ramp(gaps, *LET_GO_M), off_body)
        beside = within_reach(graph.places, graph.places[thing], GRIP_M) * let_go
        held = _minimum_cut(graph, np.where(grip, 2, beside - on_body * (1 - beside)))
        rigid[held] = body.joint(f"{SIDES[side]}_{'wrist' if in_hand else 'elbow'}")
    return rigid


def _panels(
    graph: Graph, body: FittedBody, bearings: Bearings, props: Bool[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """Flat faces that lead on from a prop, as a chair's do. The fit sinks into them, so gaps say little."""
    strays = graph.normals - graph.blurred(graph.normals)
    face = graph.components_of(graph.meshed & (lengths(strays) < PANEL_RAD))
    columns = (
        *graph.normals.T,
        bearings.gaps > PANEL_GAP_M,
        body.rest_normals_and_areas[0][bearings.nearest, 2],
    )
    *normal, aloof, in_front = (group_means(column, face, graph.areas) for column in columns)
    # A skirt across a lap is flat too.
    flat = (lengths(np.column_stack(normal)) > PLANAR) & (aloof > PANEL_ALOOF) & (in_front < 0)
    flat &= np.bincount(face, graph.areas)[face] > LEAST_PANEL_M2
    panels = np.zeros(len(graph), bool)
    for _ in range(2):
        near = within_reach(graph.places[flat], graph.places[props | panels], BESIDE_PROP_M / 2)
        panels = np.isin(face, face[flat][near])
    return panels


def _near(graph: Graph, props: Bool[np.ndarray, " nodes"]) -> Float[np.ndarray, " nodes"]:
    """From 1 on a prop to 0 some way from it along the surface."""
    reach = geodesic_distances(graph.places, graph.edges, np.flatnonzero(props), BESIDE_PROP_M)
    return ramp(reach.clip(max=BESIDE_PROP_M), BESIDE_PROP_M, BESIDE_PROP_M / 2)


def _leading_from(graph: Graph, scenery: np.ndarray, laid_on: np.ndarray) -> Float[np.ndarray, " nodes"]:
    """`laid_on`, for those of its sheets that meet the scenery."""
    sheet = graph.components_of(laid_on > 0.5)
    meets = np.isfinite(geodesic_distances(graph.places, graph.edges, np.flatnonzero(scenery), ON_BODY_M))
    return laid_on * np.isin(sheet, sheet[meets])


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


def _minimum_cut(graph: Graph, leaning: Float[np.ndarray, " nodes"]) -> Bool[np.ndarray, " nodes"]:
    """The nodes on the positive side. Each pays its area times its leaning for being on the other."""
    if not (leaning > 0).any():
        return leaning > 0
    start, end = graph.edges.T
    spans, creases = edge_lengths(graph.places, graph.edges), ramp(graph.concavities, 0, 0.35)
    costs = SEAM_M * graph.strengths * spans * (1 - CREASE_DISCOUNT * creases)
    count, nodes, pulls = len(graph), np.arange(len(graph)), leaning * graph.areas
    source, sink = count, count + 1
    rows = np.concatenate([start, end, np.where(pulls > 0, source, nodes)])
    columns = np.concatenate([end, start, np.where(pulls > 0, nodes, sink)])
    # The solver takes whole numbers: square millimetres, capped so that no sum overflows.
    capacities = np.ceil(1e6 * np.concatenate([costs, costs, abs(pulls)])).clip(max=3e4).astype(np.int32)
    network = coo_matrix((capacities, (rows, columns)), (count + 2, count + 2)).tocsr()
    residual = network - maximum_flow(network, source, sink).flow
    return mask_of(breadth_first_order(residual > 0, source, return_predecessors=False), count + 2)[:count]
