"""Cloth that joins a figure to its scenery: which is the person's, and which is only laid over them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.vectors import dots
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import ON_BODY_M
from odin_engine.rigging.triangles import edge_lengths, geodesic_distances, quick_tree, ramp

DRAPED_M = (0.2, 0.12)
"""Cloth over hidden skin lies within the second of it, and hardly ever past the first."""
BARE_M, BARE_ROUGHNESS = 0.02, 0.25
"""Skin lies nearer the fitted body than the first, and is smoother than the second: its normals stray less,
in radians, from those around them."""
UNMATCHED_M, UNMATCHED_ROUGHNESS = (0.006, 0.02), (0.08, 0.16)
"""Between these excesses over its bare mirror image, a surface goes from a misfit to being cloth."""
TWINS = 12
"""Nodes that stand for a spot's mirror image: about two fingers' width each way."""
LEAST_RAG_M2 = 0.006
"""On each of the limbs that it joins. Less is the web where they touch."""
SCRAP_M, FOLD_M = 0.2, 0.025
"""How far from a prop folds are looked for, and half the width of one."""
SKIN_BEND, MOST_FOLDED, FOLD_BEND = 6.0, 0.2, 18.0
"""Radians a metre, inward. Bare limbs bend more than the first over at most the second share of them, and a
fold's crease more than the third."""
SHORTEST_FOLD_M = 0.005
"""A bend over a shorter edge is the scanner's noise."""


@dataclass(frozen=True)
class Bearings:
    """How each node lies to the bare body."""

    gaps: Float[np.ndarray, " nodes"]
    nearest: Int[np.ndarray, " nodes"]
    facing: Float[np.ndarray, " nodes"]
    """The cosine between its normal and the skin's; 1 in a cloud."""

    @classmethod
    def of(cls, graph: Graph, body: FittedBody) -> "Bearings":
        gaps, nearest = body.nearest_bare(graph.places)
        return cls(gaps, nearest, np.where(graph.meshed, dots(graph.normals, body.normals[nearest]), 1))


def over_hidden_skin(graph: Graph, body: FittedBody, bearings: Bearings) -> Float[np.ndarray, " nodes"]:
    """From 0 to 1. Drapery that reaches a plinth is joined to it, but covers skin that nothing else does."""
    shown = np.unique(bearings.nearest[(bearings.gaps < ON_BODY_M) & (bearings.facing > 0.3)])
    hidden = np.isinf(geodesic_distances(body.bare_rest, body.edges, shown, ON_BODY_M))
    return (
        ramp(bearings.gaps, *DRAPED_M)
        * ramp(bearings.facing, 0.3, 0.7)
        * hidden[bearings.nearest]
        * graph.meshed
    )


def on_one_side(
    graph: Graph, body: FittedBody, bearings: Bearings, foreign: Bool[np.ndarray, " nodes"]
) -> Float[np.ndarray, " nodes"]:
    """From 0 to 1: cloth or rock over skin whose mirror image is bare. Clothes cover both sides."""
    shown = np.flatnonzero(~foreign & (bearings.facing > 0.5) & graph.meshed)
    if len(shown) < TWINS:
        return np.zeros(len(graph))
    nearest = bearings.nearest
    strays = graph.normals - body.bare_normals[nearest]
    strays -= graph.blurred(strays)
    roughness = np.sqrt(graph.blurred(graph.blurred(dots(strays, strays)[:, None]))[:, 0].clip(0))

    apart, twins = quick_tree(body.bare_rest[nearest[shown]]).query(body.bare_rest * [-1, 1, 1], TWINS)
    their_gaps, their_roughness = (
        np.median(own[shown[twins]], 1)[nearest] for own in (bearings.gaps, roughness)
    )
    ends = body.weight_below("neck", "left_ankle", "right_ankle") > 0.3
    is_bare = (apart[nearest, 0] < ON_BODY_M) & (their_gaps < BARE_M) & ~ends[nearest]
    folded = ramp(roughness - their_roughness, *UNMATCHED_ROUGHNESS) * (their_roughness < BARE_ROUGHNESS)
    # On the trunk, what is rough is mostly the crease where an arm lies.
    folded *= ~body.in_part("trunk")[nearest]
    return is_bare * np.maximum(ramp(bearings.gaps - their_gaps, *UNMATCHED_M), folded)


def rags(
    graph: Graph, body: FittedBody, bearings: Bearings, cloth: Bool[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """The cloth that hangs from an arm to a leg, and so would tear."""
    sheet = graph.components_of(cloth)
    on_arm, on_leg = (
        np.bincount(sheet, graph.areas * body.in_part(part)[bearings.nearest])[sheet]
        for part in ("arm", "leg")
    )
    return (np.minimum(on_arm, on_leg) > LEAST_RAG_M2) & (bearings.gaps > ON_BODY_M)


def scraps(
    graph: Graph, vertex: Int[np.ndarray, " nodes"], body: FittedBody, on_props: Bool[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """Folds beside a prop, on limbs that are mostly smooth. Drapery can cling as closely as skin."""
    folds = np.zeros(len(graph), bool)
    if not on_props.any():
        return folds
    reach = geodesic_distances(graph.places, graph.edges, np.flatnonzero(on_props), SCRAP_M)
    spans, near = edge_lengths(graph.places, graph.edges), np.isfinite(reach)[graph.edges].any(1)
    bends, ends = graph.concavities / spans.clip(SHORTEST_FOLD_M), (body.hands | body.feet).any(0)
    for part in ("arm", "leg"):
        on_limbs = ((body.in_part(part) & ~ends)[vertex] & graph.meshed)[graph.edges].all(1)
        if spans @ (on_limbs & (bends > SKIN_BEND)) < MOST_FOLDED * spans @ on_limbs:
            folds[graph.edges[on_limbs & near & (bends > FOLD_BEND)]] = True
    return np.isfinite(geodesic_distances(graph.places, graph.edges, np.flatnonzero(folds), FOLD_M))
