"""Where a skirt hangs at rest, when the legs have come together and the hands have let go of it."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import lengths, unit
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.skirts import Skirt
from odin_engine.rigging.slices import outward
from odin_engine.rigging.sway import Sway
from odin_engine.rigging.triangles import Points, ramp
from odin_engine.rigging.weights import Transfer

NUDGE_M = 0.004
"""For finite differences: small beside the gap between the legs, and large beside single precision."""
ON_THIGH_M, BAND_M = 0.1, 0.08
"""Cloth on a thigh lies the first from the line between the legs. How far a skirt usually hangs from it is
measured within the second of each height."""
LET_DOWN, LET_GO = 0.7, 0.85
"""The shares of its further reach that cloth loses, if a leg held it out and if a hand did. Were it to lose
all, it would be flat."""
FOLD_M = 0.02
"""The depth of a fold. The loss sets in over this, and so leaves no crease."""
PUSHED = 0.3
"""For a metre that the legs were parted, they may have pushed cloth out by so much. The rest is its cut."""
HELD_OUT_M, FALL = 0.045, 0.7
"""Cloth that an arm touches the first further out than usual is a flap that the hand held. It sinks by the
second share of the reach that it loses."""
FLAP_RAD, FLAP_M = (1.3, 0.6), (0.7, 0.15)
"""Between these angles round the legs from the hand, and these heights from it, cloth becomes the flap."""


def hung(transfer: Transfer, sway: Sway, body: FittedBody) -> tuple[Points, Float[np.ndarray, "swaying 3 3"]]:
    """The swaying nodes at rest, and what becomes of a small step there."""
    nodes = transfer.skirt.swaying > 0
    nudged = transfer.joined.places[nodes] + NUDGE_M * np.eye(4, 3, -1)[:, None]
    cloth = np.tile(transfer.skirt.shares[nodes], 4)
    rest = sway.gathered(nudged.reshape(-1, 3), body.pose)
    rest = _let_down(rest, cloth > 0.5, np.tile(transfer.at_arm[nodes], 4), sway, body)
    rest, *moved = rest.reshape(4, -1, 3)
    return rest, ((np.array(moved) - rest) / NUDGE_M).transpose(1, 2, 0)


def _let_down(
    places: Points,
    is_cloth: Bool[np.ndarray, " places"],
    at_arm: Bool[np.ndarray, " places"],
    sway: Sway,
    body: FittedBody,
) -> Points:
    """With what the legs pushed out, and what a hand held out, brought back toward where the rest hangs."""
    out, heights, levels = outward(places, sway.middles) * (1, 0, 1), places[:, 1], sway.middles[0, :, 1]
    reaches = lengths(out)
    usual = [np.median(np.append(reaches[is_cloth & (abs(heights - at) < BAND_M)], 0)) for at in levels]
    parted = lengths(np.subtract(*sway.middles_in(body.pose.eased(1)) - sway.middles))
    further = (reaches - np.interp(-heights, -levels, usual).clip(ON_THIGH_M)).clip(0)
    further *= further / (further + FOLD_M)
    most = PUSHED * np.interp(-heights, -levels, parted) + 1e-6
    lost, flap = most * np.tanh(LET_DOWN * further / most), np.zeros(len(places))
    for sign in (1, -1):
        if (grips := is_cloth & at_arm & (further > HELD_OUT_M) & (sign * places[:, 0] > 0)).any():
            angles = np.arccos((unit(out) @ unit(out[grips].mean(0))).clip(-1, 1))
            shares = ramp(angles, *FLAP_RAD) * ramp(abs(heights - heights[grips].mean()), *FLAP_M)
            flap = np.maximum(flap, shares)
    lost += flap * (LET_GO * further - lost)
    return places - lost[:, None] * (unit(out) + np.outer(flap, (0, FALL, 0)))


def hanging_turn(graph: Graph, skirt: Skirt, body: FittedBody) -> Float[np.ndarray, "3 3"]:
    """What lets a gown hang straight from the pelvis, as it is, wherever its legs were guessed to be."""
    back = body.pose.turns[0].T
    middle = np.average(graph.places, 0, graph.areas * skirt.shares) - body.pose.joints[0]
    upright = Rotation.align_vectors([0, -1, 0], back @ middle)[0].as_matrix()
    return upright @ back
