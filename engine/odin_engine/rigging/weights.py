"""Each node's spot on the body, and its weights: the body's where the two agree, and harmonic elsewhere."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import cKDTree

from odin_engine.geometry.components import components
from odin_engine.geometry.vectors import dots, lengths
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.skirts import Skirt, find_skirt
from odin_engine.rigging.triangles import Edges, Points, cube_of, edge_lengths, mask_of, quick_tree

NORMAL_REACH_M = 0.02
"""In a match, normals at a right angle count as about this much distance."""
LINING_M = 0.015
"""A node is the inside of a garment, or of a cavity, if it matches this much better when turned over."""
TRUSTED_GAP_M, TRUSTED_OFFSET_M = 0.02, 0.035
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
TIE_M = 0.012
"""Pieces this near each other, a node's width, move together."""
LARGEST_TRIMMING_M2 = 0.05
"""A separate piece as small as a strap, a buckle or a lock of hair joins no two parts."""


@dataclass(frozen=True)
class Transfer:
    vertex: Int[np.ndarray, " nodes"]
    """Each node's spot on the body."""
    trust: Float[np.ndarray, " nodes"]
    weights: Float[np.ndarray, "nodes joints"]
    bridges: Bool[np.ndarray, " edges"]
    """Edges between parts that only touch."""
    at_arm: Bool[np.ndarray, " nodes"]
    """Those at a bridge to an arm."""
    skirt: Skirt
    lining: Bool[np.ndarray, " nodes"]
    """The inside of a garment or of a cavity."""
    joined: Graph
    """What moves together: the graph without its bridges, and with its layers tied."""


class _Matcher:
    """Finds the nearest vertex of the body in place, normal and, given a hint, place at rest."""

    def __init__(self, graph: Graph, body: FittedBody, nearest: Int[np.ndarray, " nodes"]) -> None:
        self.places, self.body = graph.places, body
        self.candidates = np.flatnonzero(body.exposed & ~body.invented)
        self.features = np.hstack([body.posed, NORMAL_REACH_M * body.normals])[self.candidates]
        self.normals = np.where(graph.meshed[:, None], graph.normals, body.normals[nearest])
        tree = quick_tree(self.features)
        gaps, found = tree.query(np.hstack([self.places, NORMAL_REACH_M * self.normals]), eps=0.2)
        poor = np.flatnonzero(gaps > LINING_M)
        turned = np.hstack([self.places[poor], -NORMAL_REACH_M * self.normals[poor]])
        turned_gaps, turned_found = tree.query(turned, eps=0.2)
        is_lining = turned_gaps + LINING_M < gaps[poor]
        self.lining = mask_of(poor[is_lining], len(graph))
        self.normals[self.lining] *= -1
        found[poor[is_lining]] = turned_found[is_lining]
        self.first = self.candidates[found]

    def near(self, hint: Points, pull: float) -> Int[np.ndarray, " nodes"]:
        tree = quick_tree(np.hstack([self.features, pull * self.body.bare_rest[self.candidates]]))
        wanted = np.hstack([self.places, NORMAL_REACH_M * self.normals, pull * hint])
        return self.candidates[tree.query(wanted, eps=0.2)[1]]

    def trust(self, vertex: Int[np.ndarray, " nodes"]) -> Float[np.ndarray, " nodes"]:
        body = self.body
        looseness = (lengths(body.rest - body.bare_rest) - TRUSTED_OFFSET_M).clip(0)
        gaps = lengths(self.places - body.posed[vertex]) + looseness[vertex]
        facing = dots(self.normals, body.normals[vertex]).clip(0.1, 0.7) / 0.7
        return facing**2 / (1 + (gaps / TRUSTED_GAP_M) ** 4)


def _in_contact(body: FittedBody) -> Bool[np.ndarray, " verts"]:
    """Where two distant parts meet, so that nearness cannot say which a point belongs to."""
    _, coarse, cube = np.unique(cube_of(body.bare_rest, 0.02), return_index=True, return_inverse=True)
    pairs = cKDTree(body.posed[coarse]).query_pairs(TOUCHING_M, output_type="ndarray")
    return np.isin(cube, pairs[edge_lengths(body.bare_rest[coarse], pairs) > FAR_AT_REST_M])


def _anchors(places: Points, rigid: Int[np.ndarray, " nodes"], body: FittedBody) -> Int[np.ndarray, " nodes"]:
    """For each rigid node, the nearest vertex of those that its joint carries."""
    vertex = np.zeros(len(places), int)
    for joint in np.unique(rigid[rigid >= 0]):
        carried = np.flatnonzero(body.weights[:, joint] >= body.weights[:, joint].max() / 2)
        vertex[rigid == joint] = carried[cKDTree(body.posed[carried]).query(places[rigid == joint])[1]]
    return vertex


def _ties(graph: Graph, piece: np.ndarray, spots: Points, is_rigid: np.ndarray) -> Edges:
    """Links between separate pieces that meet on one spot of the body, so that no crack opens there."""
    nodes = np.flatnonzero((piece != np.bincount(piece).argmax()) & ~is_rigid)
    gaps, near = quick_tree(graph.places).query(graph.places[nodes], 6, distance_upper_bound=TIE_M)
    pairs = np.column_stack([np.repeat(nodes, 6), near.ravel()])[np.isfinite(gaps).ravel()]
    return pairs[(piece[pairs[:, 0]] != piece[pairs[:, 1]]) & (edge_lengths(spots, pairs) < 3 * TIE_M)]


def transfer_weights(
    graph: Graph,
    body: FittedBody,
    rigid: Int[np.ndarray, " nodes"],
    uncut: Bool[np.ndarray, " nodes"],
    lap_gown: Bool[np.ndarray, " nodes"],
) -> Transfer:
    gaps, nearest = body.nearest_bare(graph.places)
    matcher, (start, end) = _Matcher(graph, body, nearest), graph.edges.T
    spans, doubt = edge_lengths(graph.places, graph.edges), np.where(_in_contact(body), CONTACT_TRUST, 1.0)
    is_rigid, anchors, in_hands = rigid >= 0, _anchors(graph.places, rigid, body), body.hands.any(0)
    piece = components(graph.edges, len(graph))
    is_trimming = np.bincount(piece, graph.areas)[piece] < LARGEST_TRIMMING_M2
    whole = uncut | is_trimming
    cuttable = ~(whole[start] | whole[end] | is_rigid[start] & (rigid[start] == rigid[end]))

    def anchored(vertex: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A trimming that lies between two parts must go with one: that of its best node.
        order = np.lexsort((matcher.trust(vertex), piece))
        best = order[np.cumsum(np.bincount(piece)) - 1][piece]
        astray = lengths(body.bare_rest[vertex] - body.bare_rest[vertex[best]]) - lengths(
            graph.places - graph.places[best]
        )
        vertex = np.where(is_trimming & (astray > FAR_AT_REST_M), vertex[best], vertex)
        return np.where(is_rigid, anchors, vertex), np.where(is_rigid, 1, matcher.trust(vertex))

    def torn(vertex: np.ndarray) -> np.ndarray:
        jumps = edge_lengths(body.bare_rest, vertex[graph.edges]) - 1.5 * spans
        creased = dots(body.normals[vertex[start]], body.normals[vertex[end]]) < CREASE
        return cuttable & (
            jumps > np.where(creased & ~in_hands[vertex[start]], FAR_ACROSS_CREASE_M, FAR_AT_REST_M)
        )

    # Where parts touch, the surface that leads there says more than the nearest vertex does.
    vertex, trust = anchored(matcher.first)
    for crossing, pull in HINT_ROUNDS:
        conductance = np.where(torn(vertex), crossing, 1)
        hint = graph.smoothed(body.bare_rest[vertex], trust * doubt[vertex], HINT_SMOOTHING_M, conductance)
        vertex, trust = anchored(matcher.near(hint, pull))

    skirt = find_skirt(graph, body, vertex, gaps, lap_gown)
    firm, hanging = (trust > 0.05) & (skirt.covered < 0.5), skirt.covered > 0.3
    skirt = replace(skirt, shares=skirt.shares * ~is_rigid, swaying=skirt.swaying * ~is_rigid)
    in_arms = body.in_part("arm")[vertex][graph.edges].any(1)
    bridges = torn(vertex) & (firm[graph.edges].any(1) & ~hanging[graph.edges].any(1) | in_arms)

    wanted = np.where(is_rigid[:, None], np.eye(len(body.joint_names))[rigid], body.weights[vertex])
    if skirt.sway:
        cloth = skirt.shares > 0
        own = skirt.sway.weights_at(graph.places[cloth], body.pose)
        wanted[cloth] += skirt.shares[cloth, None] * (own - wanted[cloth])
    ties = _ties(graph, piece, body.bare_rest[vertex], is_rigid)
    weights = graph.relinked(bridges, ties).smoothed(
        wanted, np.where(is_rigid, 1e4, np.maximum(trust, 4 * skirt.shares)), SMOOTHING_M
    )
    weights[is_rigid] = wanted[is_rigid]
    # A stray mismatch is smoothed over from the side, and is no reason to put a hole in the mesh.
    bridges[bridges] = abs(weights[start[bridges]] - weights[end[bridges]]).sum(1) > WORTH_CUTTING
    at_arm = mask_of(graph.edges[bridges & in_arms], len(graph))
    return Transfer(
        vertex, trust, weights, bridges, at_arm, skirt, matcher.lining, graph.relinked(bridges, ties)
    )
