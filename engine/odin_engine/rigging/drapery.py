"""Cloth that joins a figure to its scenery: which is the person's, and which is only laid over them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.vectors import dots
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import ON_BODY_M
from odin_engine.rigging.triangles import geodesic_distances, quick_tree, ramp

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
