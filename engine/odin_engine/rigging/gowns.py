"""Skirts that reach the floor or the seat, as told from the scenery that they touch."""

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.drapery import Bearings
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import ON_BODY_M
from odin_engine.rigging.recognition import Recognition
from odin_engine.rigging.skirts import (
    ALOOF_M,
    CROTCH_M,
    LONG_M,
    SKIN_M,
    UPRIGHT,
    across_legs,
    spanning_nodes,
    upright,
)
from odin_engine.rigging.slices import LEVEL_M, Slices, outward
from odin_engine.rigging.triangles import geodesic_distances

DETOUR = 1.25
"""Metres along a gown to a metre of drop, at most."""
CREASE_RAD = 0.2
"""Between two nodes. The ridge of a fold, which runs from waist to hem, bends less."""
OUTWARD = 0.4
"""The cosine within which a surface faces away from the legs. The ridge of every fold does."""
SEEN_SHINS = 0.42
"""The share of the shins' inner sides that shows through a gown, at most. Between trouser legs it is all."""
APART_M, SHINS_APART = 0.05, 0.3
"""Skin with no other within the first of it could be seen. With less than the second share of such skin
between them, the shins may only hide each other."""
LIKELY = (0.45, 0.7)
"""The least chance of being the person, between the legs and elsewhere. The network's blurred edge would give
the gown's sides a strip of the seat."""
WIDEST_M = 0.35
"""How far from the legs a seated gown spreads."""


def find_gown(
    graph: Graph, body: FittedBody, vertex: Int[np.ndarray, " nodes"], gaps: Float[np.ndarray, " nodes"]
) -> Bool[np.ndarray, " nodes"]:
    """The skirt of someone who stands, however wide, as told from the scenery that it may touch.

    It is what can be reached by going down from the hips, over surface that faces away from the legs and has
    no crease, and then its underside. A pillar's far side faces away too, but is reached by a detour.
    """
    joints, up = body.pose.joints, upright(body)
    if up is None or spanning_nodes(graph, body, vertex, gaps, in_front=True)[1] is None:
        return np.zeros(len(graph), bool)
    slices = Slices.of(body, body.pose.rest_joints[0, 1], body.bare_rest[:, 1].min())
    out, depths = outward(graph.places, slices.shares @ body.bare_posed), (joints[0] - graph.places) @ up
    facing = dots(graph.normals, unit(out - (out @ up)[:, None] * up))
    smooth = ((facing > OUTWARD) & (depths > 0))[graph.edges].all(1) & (graph.concavities < CREASE_RAD)
    at_hips = body.bare_rest[vertex, 1] > body.pose.rest_joints[body.joint("left_hip"), 1] - CROTCH_M
    at_hips &= (gaps < ALOOF_M) & ~body.in_part("arm")[vertex] & (depths > 0)
    gown = geodesic_distances(graph.places, graph.edges[smooth], np.flatnonzero(at_hips)) < DETOUR * depths
    sheet = graph.components_of(gown | (graph.normals @ up < -UPRIGHT))
    return np.isin(sheet, sheet[gown])


def find_lap_gown(
    graph: Graph, body: FittedBody, bearings: Bearings, recognised: Recognition
) -> Bool[np.ndarray, " nodes"]:
    """The long skirt of someone who sits or kneels, as far as the network takes it for the person.

    It spans both shins and hides their inner sides, as neither trousers nor a seat does.
    """
    nearest, y, none = bearings.nearest, body.bare_rest[:, 1], np.zeros(len(graph), bool)
    if upright(body) is not None or not graph.meshed.any():
        return none
    knee, ankle = body.pose.rest_joints[[body.joint("left_knee"), body.joint("left_ankle")], 1]
    shins = (y < knee - LEVEL_M) & (y > ankle + LEVEL_M)
    if not _are_hidden(graph, body, bearings, shins):
        return none
    gown = (
        body.in_part("leg")[nearest]
        & (bearings.gaps < WIDEST_M)
        & (recognised.person > np.where(body.between_legs[nearest], *LIKELY))
    )
    across = across_legs(graph, body, nearest) & gown & (y < knee)[nearest] & (bearings.gaps > ON_BODY_M)
    return gown if across.any() and lengths(np.ptp(graph.places[across], axis=0)) > LONG_M else none


def _are_hidden(
    graph: Graph, body: FittedBody, bearings: Bearings, shins: Bool[np.ndarray, " verts"]
) -> bool:
    """Whether something other than the legs themselves hides the inner sides of the shins."""
    inner = shins & body.between_legs
    apart = inner.copy()
    apart[inner] = body.nearest_bare((body.bare_posed + APART_M * body.bare_normals)[inner])[0] > ON_BODY_M
    shown = graph.areas @ (apart[bearings.nearest] & (bearings.gaps < SKIN_M[0]) & (bearings.facing > 0.5))
    return bool(body.areas @ apart > max(shown / SEEN_SHINS, SHINS_APART * body.areas @ inner))
