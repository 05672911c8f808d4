"""Skirts, coats and robes: cloth that spans both legs, and so is neither cut nor given to one of them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.vectors import dots, unit
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.slices import LEVEL_M, Slices
from odin_engine.rigging.sway import Sway
from odin_engine.rigging.triangles import geodesic_distances, mask_of, ramp

CROTCH_M, THIGHS_M = 0.14, 0.4
"""Depths under the hip joints at which the legs part, and at which the thighs end."""
SPANNING, SPANNING_GAP_M = 0.72, 0.025
"""Cloth spans the legs where it stands out between them by this share of what it does on them, and is this
far from the skin. The crease between trouser legs goes deeper."""
ALOOF_M = 0.06
"""Cloth this far from both legs spans them, however it sags."""
FEWEST_SPANNED = 3
"""Slices of the thighs. Fewer is a low crotch, or the hem of a jacket."""
AROUND_M = (0.6, 0.45)
"""Along the cloth from where it spans the legs, it stops counting as a skirt between these distances."""
SAG_M, FLARE = 0.03, 0.6
"""A skirt sinks no further between the legs, and stands out by no more than this share of its drop."""
LONG_M = 0.12
"""A skirt whose hem is this far under the knees may be a gown."""
SEEN_LEGS = (0.5, 0.35)
"""Between these shares of their skin on the scan, legs go from showing through a gown to being hidden."""
UPRIGHT = 0.7
"""The cosine within which the thighs of someone who stands are in line with them. Cloth over a lap may be a
seat's."""
SKIN_M = (0.025, 0.012)
"""Between these distances from the bare body, what faces as it does goes from being a skirt to a leg."""
WAIST_M = (0.06, -0.08)
"""Between these heights over the hip joints, clothes go from following the trunk to being a skirt."""
BESIDE_CLOTH_M, UNDER_HEM_M = (0.1, 0.03), (0.12, 0.04)
"""Between these distances from the cloth, and these depths under its hem, skin comes to sway with it."""


@dataclass(frozen=True)
class Skirt:
    """Each node's shares run from 0 to 1."""

    covered: Float[np.ndarray, " nodes"]
    """How far it is the cloth, or a leg within it."""
    shares: Float[np.ndarray, " nodes"]
    """How far it is cloth that hangs clear of the skin."""
    swaying: Float[np.ndarray, " nodes"]
    """How far it is that, or skin that is joined to it."""
    sway: Sway | None = None
    """None if there is no skirt."""
    veil: float = 0.0
    """From 0 to 1: how far it is a gown that hides the legs, so that the fit only guessed them."""


def across_legs(
    graph: Graph, body: FittedBody, vertex: Int[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """The ends of the edges that lead from one leg's nodes to the other's."""
    left, right = (body.in_part(f"{side}_leg")[vertex][graph.edges].any(1) for side in SIDES)
    return mask_of(graph.edges[left & right], len(graph))


def spanning_nodes(
    graph: Graph, body: FittedBody, vertex: np.ndarray, gaps: np.ndarray, in_front: bool
) -> tuple[Bool[np.ndarray, " nodes"], float | None]:
    """The nodes that span the legs, and the height of the hem if they are a skirt.

    Among scenery it must be `in_front` of them, since a seat or a pillar may span them from behind.
    """
    on_legs, across = body.in_part("leg")[vertex], across_legs(graph, body, vertex)
    heights, hips = body.bare_rest[vertex, 1], body.pose.rest_joints[body.joint("left_hip"), 1]
    slices = Slices.of(body, hips - CROTCH_M, body.bare_rest[:, 1].min())
    levels, centres, radii = slices.levels, slices.shares @ body.bare_posed, slices.radii(body)
    forward = unit(np.cross(np.gradient(centres.mean(0), axis=0), centres[0] - centres[1]))

    spanning, spanned = np.zeros(len(graph), bool), np.zeros(len(levels), bool)
    for level, height in enumerate(levels):
        nodes = np.flatnonzero(on_legs & (abs(heights - height) < 0.75 * LEVEL_M))
        depths = (graph.places[nodes] - centres[0, level]) @ forward[level]
        if in_front:
            before = depths - radii[level]
            found = across[nodes] & (before > -SAG_M) & (before < FLARE * (hips - height))
            found &= (gaps[nodes] > SPANNING_GAP_M) & (graph.normals[nodes] @ forward[level] > 0)
        else:
            found = _stand_out(depths, across[nodes]) & (gaps[nodes] > SPANNING_GAP_M)
            found |= across[nodes] & (gaps[nodes] > ALOOF_M)
        spanning[nodes[found]], spanned[level] = True, found.any()
    if spanned[levels > hips - THIGHS_M].sum() < FEWEST_SPANNED:
        return spanning, None
    # What spans the legs again below a break is a fused cuff or a piece of rock.
    breaks = np.flatnonzero((np.cumsum(spanned) >= FEWEST_SPANNED) & ~spanned & ~np.roll(spanned, -1))
    return spanning, float(levels[breaks[0] - 1 if len(breaks) else -1])


def upright(body: FittedBody) -> Float[np.ndarray, " 3"] | None:
    """From the knees to the neck, if the person stands."""
    hips, knees, ankles = (
        body.pose.joints[[body.joint(f"{side}_{name}") for side in SIDES]]
        for name in ("hip", "knee", "ankle")
    )
    up, thighs = unit(body.pose.joints[body.joint("neck")] - knees.mean(0)), unit(hips - knees)
    # Someone who leans back in a chair has both knees bent.
    return (
        up if (thighs @ up).min() > UPRIGHT and dots(thighs, unit(knees - ankles)).max() > UPRIGHT else None
    )


def find_skirt(
    graph: Graph,
    body: FittedBody,
    vertex: Int[np.ndarray, " nodes"],
    gaps: Float[np.ndarray, " nodes"],
    lap_gown: Bool[np.ndarray, " nodes"],
) -> Skirt:
    """`vertex` is each node's spot on the body, and `gaps` how far it is from the bare skin."""
    spanning, hem = spanning_nodes(graph, body, vertex, gaps, in_front=False)
    if (across := lap_gown & across_legs(graph, body, vertex)).any():
        spanning, hem = lap_gown, float(body.bare_rest[vertex[across], 1].min())
    if hem is None:
        return Skirt(*np.zeros((3, len(graph))))
    heights, hips = body.bare_rest[vertex, 1], body.pose.rest_joints[body.joint("left_hip"), 1]
    edges = graph.edges[(body.in_part("leg") | body.in_part("trunk"))[vertex][graph.edges].all(1)]
    sources = np.flatnonzero(spanning & (heights > hem - LEVEL_M))
    reach = geodesic_distances(graph.places, edges, sources, AROUND_M[0]).clip(max=AROUND_M[0])
    above_hem = ramp(heights + 4 * (gaps - SPANNING_GAP_M).clip(0), hem - 2 * LEVEL_M, hem - LEVEL_M)
    below_waist, veil = ramp(heights - hips, *WAIST_M), 1.0 if across.any() else _veil(graph, body, hem)
    covered = ramp(reach, *AROUND_M) * above_hem * below_waist
    is_skin = ramp(gaps, *SKIN_M) * ramp(dots(graph.normals, body.normals[vertex]), 0.3, 0.7)
    shares = covered * (1 - is_skin * (1 - veil))

    from_cloth = geodesic_distances(graph.places, edges, np.flatnonzero(shares > 0.5), BESIDE_CLOTH_M[0])
    beside = ramp(from_cloth.clip(max=1), *BESIDE_CLOTH_M) * ramp(hem - heights, *UNDER_HEM_M) * below_waist
    beside *= 1 - body.weight_below("left_ankle", "right_ankle")[vertex]
    sway = Sway.of(body, hem, np.bincount(vertex, graph.areas * (1 - shares), len(body.rest)))
    return Skirt(covered, shares, np.maximum(shares, beside), sway, veil)


def _veil(graph: Graph, body: FittedBody, hem: float) -> float:
    if hem > body.pose.rest_joints[body.joint("left_knee"), 1] - LONG_M or upright(body) is None:
        return 0.0
    legs = body.in_part("leg") & body.exposed
    seen = within_reach(body.bare_posed[legs], graph.places, SPANNING_GAP_M)
    return float(ramp(np.average(seen, weights=body.areas[legs]), *SEEN_LEGS))


def _stand_out(depths: Float[np.ndarray, " nodes"], across: Bool[np.ndarray, " nodes"]) -> np.ndarray:
    """Which nodes between the legs lie nearly as far in front of them, or behind, as the slice reaches."""
    if not across.any():
        return across
    behind, front = np.quantile(depths, [0.05, 0.95])
    return across & ((depths > SPANNING * front) | (depths < SPANNING * behind))
