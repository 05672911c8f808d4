"""Which of a scan's nodes are scenery, and which are a thing that a hand holds.

Whatever stands clear of the body is judged as a whole. A minimum cut then finds where it meets the person,
which is the shortest way round along the creases.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import cKDTree

from odin_engine.geometry.planes import Slab, fullest_slab
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.triangles import Points, dots, geodesic_distances, lengths, mask_of, ramp, unit

ON_BODY_M, CLEAR_OF_BODY_M = 0.03, 0.065
"""Most clothes lie within the first of the bare skin, and all but loose ones within the second."""
DRAPED_M = (0.2, 0.12)
"""Cloth over hidden skin lies within the second of it, and hardly ever past the first."""
BESIDE_PROP_M = 0.25
"""Within this of a prop, along the surface, what stands off the body is more likely the prop than a fold."""
PLANES = 5
"""How many flat things are looked at: a plinth's top and underside, a floor and two walls."""
LEAST_PLINTH_M2, LEAST_WALL_M2 = 0.04, 0.3
"""What shows around two feet on a small plinth; and more than the flat side of a bag."""
LEVEL = 0.75
"""The cosine within which a plinth faces as the feet stand."""
STANDING_M = 0.06
"""A thing that comes this near the ground stands on it. The fitted feet may sink as far into it."""
ENCLOSING = 0.62
"""The share of all directions from a bone in which a garment lies. A seat with a back fills about half."""
LEAST_PROP_M2, LARGEST_CARRIED_M2 = 0.012, 1.5
"""Less is a fold or a speck, and more is furniture."""
LARGEST_ON_LIMB_M2 = 0.6
"""A larger thing that a limb or a hip touches is leant on or sat on. A pack on the back may be larger."""
LARGEST_STAFF_M2 = 0.35
"""A thing in the hand that reaches the ground is held if it is smaller, and leant on if it is larger."""
APART_M, LONGEST_CHAIN = 0.15, 8
"""A separate object belongs to the person if it is this near, or near one of a chain of objects that is."""
SEAM_M = 0.03
"""A metre of cut across a smooth surface costs as much as so many square metres labelled wrongly."""


@dataclass(frozen=True)
class Labels:
    scenery: Bool[np.ndarray, " nodes"]
    rigid: Int[np.ndarray, " nodes"]
    """The joint that alone carries the node, or -1."""


def label_nodes(graph: Graph, body: FittedBody, known: Float[np.ndarray, " nodes"]) -> Labels:
    """`known` is 1 for scenery, -1 for the person, and 0 to guess."""
    gaps, nearest = body.nearest_bare(graph.places)
    supports = _supports(graph, body, gaps)
    ground = np.zeros(len(graph), bool)
    for slab in supports:
        heights = (graph.places - slab.point) @ slab.normal
        flush = (abs(graph.normals @ slab.normal) > 0.9) | ~graph.normals.any(1) & (gaps > ON_BODY_M / 2)
        ground |= (heights < slab.half_thickness + 0.004) & (flush | (gaps > ON_BODY_M))
    up, lowest = _level(body, supports)
    clear = (gaps > CLEAR_OF_BODY_M) & ~ground & (known <= 0)
    scenery, held = ground | _apart(graph, gaps, ground | (known > 0)), np.full(len(graph), -1)

    thing = graph.components_of(clear)
    arms = [body.weight_below(f"{side}_elbow") > 0.5 for side in SIDES]
    above_waist = (body.weight_below("spine1") > 0.5) & ~body.in_part("arm")
    for number in np.flatnonzero(np.bincount(thing, graph.areas * (clear & ~scenery)) > LEAST_PROP_M2):
        nodes = np.flatnonzero(thing == number)
        areas = graph.areas[nodes]
        stands = (graph.places[nodes] @ up).min() < lowest + STANDING_M
        if _enclosure(graph.only(thing == number), body) > ENCLOSING:
            continue
        side = _holder(graph.places[nodes], gaps[nodes], areas, [arm[nearest[nodes]] for arm in arms], body)
        if side is not None and areas.sum() < (LARGEST_STAFF_M2 if stands else LARGEST_CARRIED_M2):
            held[nodes] = side
        elif gaps[nodes].max() > 2 * CLEAR_OF_BODY_M:
            is_worn = areas @ above_waist[nearest[nodes]] > areas.sum() / 2
            scenery[nodes] = stands or areas.sum() > (LARGEST_CARRIED_M2 if is_worn else LARGEST_ON_LIMB_M2)

    facing = np.where(graph.normals.any(1), dots(graph.normals, body.normals[nearest]), 1)
    on_body = np.where(clear, 0.3, ramp(gaps, CLEAR_OF_BODY_M, ON_BODY_M / 2) * ramp(facing, 0.2, 0.7))
    # Drapery that reaches a plinth is joined to it, but it covers skin that nothing else does.
    shown = mask_of(nearest[(gaps < ON_BODY_M) & (facing > 0.3)], len(body.posed))
    shown = np.isfinite(geodesic_distances(body.bare_rest, body.edges, np.flatnonzero(shown), ON_BODY_M))
    draped = ramp(gaps, *DRAPED_M) * ramp(facing, 0.3, 0.7) * ~shown[nearest] * ~ground * graph.normals.any(1)
    from_prop = geodesic_distances(
        graph.places, graph.edges, np.flatnonzero(scenery & ~ground), BESIDE_PROP_M
    )
    beside = ramp(from_prop.clip(max=1), BESIDE_PROP_M, BESIDE_PROP_M / 2) * ramp(gaps, 0.02, 0.05)
    leaning = np.where(scenery, 1, beside - on_body * (1 - beside)) - 1.6 * draped
    scenery = _minimum_cut(graph, np.where(known, 1e3 * known, leaning))
    scenery = np.where(known, known > 0, scenery)
    rigid = np.full(len(graph), -1)
    for side in np.unique(held[held >= 0]):
        grip = (held == side) | body.hands[side][nearest] & (gaps < CLEAR_OF_BODY_M)
        rigid[_minimum_cut(graph, np.where(grip, 2, -on_body))] = body.joint(f"{SIDES[side]}_wrist")
    return Labels(scenery, np.where(scenery, -1, rigid))


def _stance(body: FittedBody) -> Float[np.ndarray, " 3"]:
    """Roughly up, for a person who stands, sits or kneels."""
    ankles = [body.joint(f"{side}_ankle") for side in SIDES]
    spine = unit(body.pose.joints[body.joint("neck")] - body.pose.joints[ankles].mean(0))
    return unit(spine + body.pose.turns[ankles, :, 1].mean(0))


def _level(body: FittedBody, supports: list[Slab]) -> tuple[Float[np.ndarray, " 3"], float]:
    """Which way is up, and the height of the ground."""
    stance = _stance(body)
    floors = [slab for slab in supports if slab.heights(body.bare_posed).min() < STANDING_M]
    up = max((slab.normal for slab in floors), key=lambda normal: normal @ stance, default=stance)
    return up, float((body.bare_posed @ up).min())


def _supports(graph: Graph, body: FittedBody, gaps: np.ndarray) -> list[Slab]:
    """Floors, walls and the tops of plinths, each with its normal toward the person."""
    rng, count, faces = np.random.default_rng(0), 2000, graph.faces
    if len(faces):
        corners = graph.places[faces]
        # A plinth may be a dozen triangles, whose corners say little of their planes.
        areas = lengths(face_normals(corners)) / 2 * (gaps[faces].max(1) > CLEAR_OF_BODY_M)
        corners = corners[pick_by_weight(areas, count, rng)]
        points, normals = points_in(corners, rng), unit(face_normals(corners))
    else:
        areas = graph.areas * (gaps > CLEAR_OF_BODY_M)
        points = graph.places[np.unique(pick_by_weight(areas, count, rng))]
        points, normals = rng.permutation(points), np.zeros_like(points)
    each, found = areas.sum() / len(points), []
    for _ in range(PLANES):
        if len(points) < 30 or each * len(points) < LEAST_PLINTH_M2:
            break
        slab = fullest_slab(points, rng)
        flat, heights = slab.holds(points), (body.bare_posed - slab.point) @ slab.normal
        side = np.sign(np.median(heights))
        slab = Slab(slab.point, side * slab.normal, min(slab.half_thickness, ON_BODY_M / 2))
        facing = normals[flat] @ slab.normal
        # The underside of a robe is flat too, but it faces away.
        is_sheet = not normals.any() or np.mean(facing > 0.8) > 0.4
        least = LEAST_PLINTH_M2 if slab.normal @ _stance(body) > LEVEL else LEAST_WALL_M2
        if is_sheet and each * flat.sum() > least and np.quantile(side * heights, 0.01) > -STANDING_M:
            found.append(slab)
        points, normals = points[~flat], normals[~flat]
    return found


def _apart(graph: Graph, gaps: np.ndarray, ground: Bool[np.ndarray, " nodes"]) -> Bool[np.ndarray, " nodes"]:
    """Objects that are near neither the body nor anything that is: a hilt joins its blade to the hand."""
    piece = graph.components_of(~ground)
    joined = np.isin(piece, piece[gaps < APART_M]) & ~ground
    for _ in range(LONGEST_CHAIN):
        others = np.flatnonzero(~joined & ~ground)
        if not len(others) or not joined.any():
            break
        reach = cKDTree(graph.places[joined]).query(graph.places[others], distance_upper_bound=APART_M)[0]
        if np.isinf(reach).all():
            break
        joined |= np.isin(piece, piece[others[np.isfinite(reach)]])
    return ~joined


def _enclosure(thing: Graph, body: FittedBody) -> float:
    """The largest share of the directions from a place on the trunk's or the legs' bones that it fills."""
    joints = body.pose.joints[: body.joint("head") + 1]
    places = np.vstack([joints, (joints[1:] + joints[list(body.pose.parents[1 : len(joints)])]) / 2])
    away = thing.places - places[:, None]
    distances = lengths(away)
    # Only the far side of a shell counts. A cloud has no sides, and its points face every way on average.
    facing = np.where(thing.normals.any(1), dots(away, thing.normals).clip(0) / distances, 0.6)
    return float((facing / distances.clip(0.05) ** 2 @ thing.areas).max() / (4 * np.pi))


def _holder(
    places: Points, gaps: np.ndarray, areas: np.ndarray, by_arm: list[np.ndarray], body: FittedBody
) -> int | None:
    """The side whose hand holds a thing, if it reaches out from a hand more than from anything else."""
    shares = [areas @ near / areas.sum() for near in by_arm]
    side = int(np.argmax(shares))
    touches = cKDTree(places).query(body.bare_posed[body.hands[side]][::8])[0].min() < APART_M
    return side if touches and sum(shares) > 0.5 and gaps.max() > 1.5 * CLEAR_OF_BODY_M else None


def _minimum_cut(graph: Graph, leaning: Float[np.ndarray, " nodes"]) -> Bool[np.ndarray, " nodes"]:
    """The nodes on the positive side. Each pays its area times its leaning for being on the other."""
    if not (leaning > 0).any():
        return leaning > 0
    start, end = graph.edges.T
    along = graph.places[end] - graph.places[start]
    concavity = -dots(graph.normals[end] - graph.normals[start], unit(along))
    costs = SEAM_M * graph.strengths * lengths(along) * (0.1 + 0.9 * ramp(concavity, 0.35, 0))
    count, nodes, pulls = len(graph), np.arange(len(graph)), leaning * graph.areas
    source, sink = count, count + 1
    rows = np.concatenate([start, end, np.where(pulls > 0, source, nodes)])
    columns = np.concatenate([end, start, np.where(pulls > 0, nodes, sink)])
    capacities = np.ceil(1e6 * np.concatenate([costs, costs, abs(pulls)])).clip(max=1e5).astype(np.int32)
    network = coo_matrix((capacities, (rows, columns)), (count + 2, count + 2)).tocsr()
    residual = network - maximum_flow(network, source, sink).flow
    return np.isin(nodes, breadth_first_order(residual > 0, source, return_predecessors=False))
