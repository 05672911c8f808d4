"""A smooth rest pose for the graph. Inverting skinning exactly would balloon wherever a joint was bent."""

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import diags

from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.gathering import hanging_turn, hung
from odin_engine.rigging.skirts import upright
from odin_engine.rigging.triangles import factorised, summed
from odin_engine.rigging.weights import Transfer

RIGIDITY_M = 0.035
"""Folds and features smaller than this keep their shape. Larger ones follow the body as it straightens."""
SWAY_HOLD = 40
"""Beside a trust of at most 1. A skirt's two sides would pass through each other if either were let stray."""


def unposing_motions(
    transfer: Transfer, body: FittedBody, rigid: Int[np.ndarray, " nodes"]
) -> Float[np.ndarray, "nodes 3 4"]:
    """For each node, the motion that takes its surroundings to the zero pose.

    Each node rides on its own spot of the body, and each edge turns back as its joints do. A screened Poisson
    solve reconciles the two.
    """
    graph = transfer.joined
    back = body.pose.blended_turns(transfer.weights).transpose(0, 2, 1)
    vertex, weights = transfer.vertex, transfer.weights
    # What has no spot of its own on the skin rides on its joints.
    free = (rigid >= 0)[:, None]
    spot = free * (weights @ body.pose.joints) + (1 - free) * body.posed[vertex]
    rest_spot = free * (weights @ body.pose.rest_joints) + (1 - free) * body.rest[vertex]
    riding = rest_spot + np.einsum("nab,nb->na", back, graph.places - spot)
    if sway := transfer.skirt.sway:
        draped = transfer.skirt.swaying > 0
        places, steps = hung(transfer, sway, body)
        shares = transfer.skirt.swaying[draped, None]
        riding[draped] += shares * (places - riding[draped])
        back[draped] += shares[..., None] * (steps - back[draped])
    if transfer.skirt.veil and transfer.skirt.shares.any() and upright(body) is not None:
        turn = hanging_turn(graph, transfer.skirt, body)
        below_hips = np.any([body.pose.below(body.joint(f"{side}_hip")) for side in SIDES], 0)
        shares = transfer.skirt.veil * (weights @ below_hips)[:, None]
        riding += shares * ((graph.places - body.pose.joints[0]) @ turn.T + body.pose.rest_joints[0] - riding)
        back += shares[..., None] * (turn - back)

    start, end = graph.edges.T
    turned = np.einsum("nab,nb->na", back[start] + back[end], graph.places[start] - graph.places[end]) / 2
    flows = (RIGIDITY_M**2 * graph.strengths)[:, None] * turned
    divergence = summed(flows, start, len(graph)) - summed(flows, end, len(graph))
    hold = graph.areas * np.where(
        rigid >= 0, 1e6, np.maximum(transfer.trust + 0.01, SWAY_HOLD * transfer.skirt.swaying)
    )
    system = factorised(graph.stiffness(RIGIDITY_M) + diags(hold))
    rest = system.solve(divergence + hold[:, None] * riding)
    return np.dstack([back, rest - np.einsum("nab,nb->na", back, graph.places)])
