"""Weights for a graph's nodes: the body's where the two agree, filled in along the surface elsewhere."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import diags
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from odin_engine.rigging.graph import Graph, adjacency, pieces

NORMAL_REACH = 0.02
TRUSTED_GAP = 0.02
TOUCHING, CONTACT_TRUST = 0.035, 0.03
FAR_AT_REST = 0.13
"""Neighbours whose places on the resting body are this much further apart only touch."""
CREASE, FAR_ACROSS_CREASE = 0.3, 0.06
"""Less will do where the skin on the two sides faces apart, as between fused thighs."""
HINT_SMOOTHING = 0.04
HINT_ROUNDS = ((0.03, 0.06), (1e-3, 0.15), (1e-6, 0.6))
"""How well a hint crosses what looks like a bridge, and how hard it pulls: first the parts are told
apart, then the fingers within a hand."""
SMOOTHING = 0.015
WORTH_CUTTING = 1.0


@dataclass(frozen=True)
class Donor:
    """The fitted body's exposed vertices, in the working frame."""

    places: Float[np.ndarray, "verts 3"]
    normals: Float[np.ndarray, "verts 3"]
    rest: Float[np.ndarray, "verts 3"]
    looseness: Float[np.ndarray, " verts"]
    """How far the surface detail lifts each off the body, as loose cloth does."""
    weights: Float[np.ndarray, "verts joints"]
    in_arms: Bool[np.ndarray, " verts"]
    in_hands: Bool[np.ndarray, " verts"]

    def in_contact(self) -> Bool[np.ndarray, " verts"]:
        """Where two distant parts meet, so that nearness cannot say which a point belongs to."""
        few = np.unique(np.floor(np.hstack([self.places, self.rest]) / 0.02), axis=0, return_index=True)[1]
        pairs = few[cKDTree(self.places[few]).query_pairs(TOUCHING, output_type="ndarray")]
        far = np.linalg.norm(self.rest[pairs[:, 0]] - self.rest[pairs[:, 1]], axis=1) > FAR_AT_REST
        return np.isin(few[cKDTree(self.rest[few]).query(self.rest)[1]], pairs[far])


def filled(
    graph: Graph, strengths: np.ndarray, values: np.ndarray, trust: np.ndarray, length: float
) -> np.ndarray:
    """`values` smoothed over `length` where they are trusted, and harmonic between."""
    hold = graph.areas * (trust + 1e-7)
    system = diags(hold) + length**2 * laplacian(adjacency(graph.edges, strengths, len(hold)))
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factors.solve(hold[:, None] * values)


def outward_normals(graph: Graph, donor: Donor) -> Float[np.ndarray, "nodes 3"]:
    """The scan's normals, each piece turned right side out, or the body's where it has none to trust."""
    nearest = donor.normals[cKDTree(donor.places).query(graph.places)[1]]
    piece = pieces(graph.edges, len(nearest))
    votes = np.bincount(piece, graph.areas * np.sign((graph.normals * nearest).sum(1)))
    lean = (votes / np.bincount(piece, graph.areas))[piece, None]
    return np.where(abs(lean) > 0.25, graph.normals * np.sign(lean), nearest)


def match(
    graph: Graph, normals: np.ndarray, donor: Donor, hint: np.ndarray | None = None, pull: float = 0.0
) -> tuple[Int[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]:
    """Each node's vertex, and how far to trust it. `hint` is the node's rough place on the resting body."""
    ours, theirs = [graph.places, NORMAL_REACH * normals], [donor.places, NORMAL_REACH * donor.normals]
    if hint is not None:
        ours, theirs = [*ours, pull * hint], [*theirs, pull * donor.rest]
    vertex = cKDTree(np.hstack(theirs)).query(np.hstack(ours))[1]
    gap = np.linalg.norm(graph.places - donor.places[vertex], axis=1) + (
        donor.looseness[vertex] - 0.025
    ).clip(0)
    facing = (normals * donor.normals[vertex]).sum(1).clip(0.1, 0.7) / 0.7
    return vertex, facing**2 / (1 + (gap / TRUSTED_GAP) ** 4)


def transfer_weights(
    graph: Graph, donor: Donor
) -> tuple[Float[np.ndarray, "nodes joints"], Bool[np.ndarray, " edges"]]:
    """The weights, and the edges that bridge parts which only touch."""
    normals = outward_normals(graph, donor)
    start, end = graph.edges.T
    lengths = np.linalg.norm(graph.places[start] - graph.places[end], axis=1)
    doubt = np.where(donor.in_contact(), CONTACT_TRUST, 1.0)

    def torn(vertex: np.ndarray) -> np.ndarray:
        a, b = vertex[start], vertex[end]
        jumps = np.linalg.norm(donor.rest[a] - donor.rest[b], axis=1) - 1.5 * lengths
        creased = ((donor.normals[a] * donor.normals[b]).sum(1) < CREASE) & ~donor.in_hands[a]
        return jumps > np.where(creased, FAR_ACROSS_CREASE, FAR_AT_REST)

    # Where parts touch, the surface that leads there says more than the nearest vertex does.
    vertex, trust = match(graph, normals, donor)
    for crossing, pull in HINT_ROUNDS:
        strengths = graph.strengths * np.where(torn(vertex), crossing, 1)
        hint = filled(graph, strengths, donor.rest[vertex], trust * doubt[vertex], HINT_SMOOTHING)
        vertex, trust = match(graph, normals, donor, hint, pull)

    # A skirt between two legs is not a bridge: it stays whole, and blends from one to the other.
    firm = (trust > 0.05) | donor.in_arms[vertex]
    bridges = torn(vertex) & (firm[start] | firm[end])
    weights = filled(graph, graph.strengths * ~bridges, donor.weights[vertex], trust, SMOOTHING)
    # A stray mismatch is smoothed over from the side, and is no reason to put a hole in the mesh.
    bridges[bridges] = abs(weights[start[bridges]] - weights[end[bridges]]).sum(1) > WORTH_CUTTING
    return weights, bridges
