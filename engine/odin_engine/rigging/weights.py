"""Weights for a graph's nodes: the body's where the two agree, filled in along the surface elsewhere."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import cKDTree

from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.skirts import skirt_shares, skirt_weights
from odin_engine.rigging.triangles import Points, cube_of, dots, edge_lengths, lengths

NORMAL_REACH_M = 0.02
"""In a match, normals at a right angle count as about this much distance."""
TRUSTED_GAP_M, TRUSTED_OFFSET_M = 0.02, 0.025
"""Trust halves this far from the body's surface. Offsets past the second are loose cloth, and count too."""
TOUCHING_M, CONTACT_TRUST = 0.035, 0.03
"""Where two parts of the body are this near, a match to either is only worth this share."""
FAR_AT_REST_M = 0.13
"""Neighbours whose places on the resting body are this much further apart only touch."""
CREASE, FAR_ACROSS_CREASE_M = 0.3, 0.06
"""Less will do where the cosine between the skin on the two sides is under this, as between fused thighs."""
HINT_SMOOTHING_M = 0.04
"""About a limb's radius: a mismatch narrower than this is outvoted by its surroundings."""
HINT_ROUNDS = ((0.03, 0.06), (1e-3, 0.15), (1e-6, 0.6))
"""How well a hint crosses what looks like a bridge, and how hard it pulls: first the parts are told
apart, then the fingers within a hand."""
SMOOTHING_M = 0.015
"""The spacing of the body's vertices, whose steps would otherwise show in the weights."""
WORTH_CUTTING = 1.0
"""The least difference in weights across a bridge, where 2 means no joint in common."""


@dataclass(frozen=True)
class Transfer:
    vertex: Int[np.ndarray, " nodes"]
    """Each node's spot on the body."""
    trust: Float[np.ndarray, " nodes"]
    weights: Float[np.ndarray, "nodes joints"]
    bridges: Bool[np.ndarray, " edges"]
    """Edges between parts that only touch."""
    skirt: Float[np.ndarray, " nodes"]
    """From 0 to 1: how far the node is cloth that hangs around both legs."""


def _in_contact(body: FittedBody) -> Bool[np.ndarray, " verts"]:
    """Where two distant parts meet, so that nearness cannot say which a point belongs to."""
    _, coarse, cube = np.unique(cube_of(body.bare_rest, 0.02), return_index=True, return_inverse=True)
    pairs = cKDTree(body.posed[coarse]).query_pairs(TOUCHING_M, output_type="ndarray")
    return np.isin(cube, pairs[edge_lengths(body.bare_rest[coarse], pairs) > FAR_AT_REST_M])


def _match(
    places: Points, normals: Points, body: FittedBody, hint: Points | None = None, pull: float = 0.0
) -> tuple[Int[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]:
    """Each node's vertex, and how far to trust it. `hint` is the node's rough place on the resting body."""
    ours, theirs = [places, NORMAL_REACH_M * normals], [body.posed, NORMAL_REACH_M * body.normals]
    if hint is not None:
        ours, theirs = [*ours, pull * hint], [*theirs, pull * body.bare_rest]
    exposed = np.flatnonzero(body.exposed)
    tree = cKDTree(np.hstack(theirs)[exposed], compact_nodes=False, balanced_tree=False)
    vertex = exposed[tree.query(np.hstack(ours), eps=0.1)[1]]
    looseness = (lengths(body.rest - body.bare_rest) - TRUSTED_OFFSET_M).clip(0)
    gaps = lengths(places - body.posed[vertex]) + looseness[vertex]
    facing = dots(normals, body.normals[vertex]).clip(0.1, 0.7) / 0.7
    return vertex, facing**2 / (1 + (gaps / TRUSTED_GAP_M) ** 4)


def _anchors(places: Points, rigid: Int[np.ndarray, " nodes"], body: FittedBody) -> Int[np.ndarray, " nodes"]:
    """For each rigid node, the nearest vertex of those that its joint carries."""
    vertex = np.zeros(len(places), int)
    for joint in np.unique(rigid[rigid >= 0]):
        carried = np.flatnonzero(body.weights[:, joint] >= body.weights[:, joint].max() / 2)
        vertex[rigid == joint] = carried[cKDTree(body.posed[carried]).query(places[rigid == joint])[1]]
    return vertex


def transfer_weights(
    graph: Graph, body: FittedBody, rigid: Int[np.ndarray, " nodes"], uncut: Bool[np.ndarray, " nodes"]
) -> Transfer:
    gaps, nearest = body.nearest_bare(graph.places)
    normals = np.where(graph.normals.any(1)[:, None], graph.normals, body.normals[nearest])
    start, end = graph.edges.T
    spans, doubt = edge_lengths(graph.places, graph.edges), np.where(_in_contact(body), CONTACT_TRUST, 1.0)
    is_rigid, anchors, in_hands = rigid >= 0, _anchors(graph.places, rigid, body), body.hands.any(0)
    cuttable = ~(uncut[start] | uncut[end] | is_rigid[start] & (rigid[start] == rigid[end]))

    def matched(hint: Points | None = None, pull: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        vertex, trust = _match(graph.places, normals, body, hint, pull)
        return np.where(is_rigid, anchors, vertex), np.where(is_rigid, 1, trust)

    def torn(vertex: np.ndarray) -> np.ndarray:
        jumps = edge_lengths(body.bare_rest, vertex[graph.edges]) - 1.5 * spans
        creased = dots(body.normals[vertex[start]], body.normals[vertex[end]]) < CREASE
        return jumps > np.where(creased & ~in_hands[vertex[start]], FAR_ACROSS_CREASE_M, FAR_AT_REST_M)

    # Where parts touch, the surface that leads there says more than the nearest vertex does.
    vertex, trust = matched()
    for crossing, pull in HINT_ROUNDS:
        conductance = np.where(torn(vertex), crossing, 1)
        hint = graph.smoothed(body.bare_rest[vertex], trust * doubt[vertex], HINT_SMOOTHING_M, conductance)
        vertex, trust = matched(hint, pull)

    skirt = skirt_shares(graph, body, vertex, gaps, torn(vertex)) * ~is_rigid
    in_arms = body.in_part("arm")[vertex]
    firm = (trust > 0.05) & (skirt < 0.5)
    hanging = (skirt[start] > 0.3) | (skirt[end] > 0.3)
    bridges = torn(vertex) & cuttable & ((firm[start] | firm[end]) & ~hanging | in_arms[start] | in_arms[end])

    wanted = np.where(is_rigid[:, None], np.eye(body.weights.shape[1])[rigid], body.weights[vertex])
    draped = skirt > 0.01
    wanted[draped] += skirt[draped, None] * (skirt_weights(graph.places[draped], body) - wanted[draped])
    weights = graph.smoothed(wanted, np.where(is_rigid, 1e4, np.maximum(trust, skirt)), SMOOTHING_M, ~bridges)
    weights[is_rigid] = wanted[is_rigid]
    # A stray mismatch is smoothed over from the side, and is no reason to put a hole in the mesh.
    bridges[bridges] = abs(weights[start[bridges]] - weights[end[bridges]]).sum(1) > WORTH_CUTTING
    return Transfer(vertex, trust * (1 - skirt), weights, bridges, skirt)
