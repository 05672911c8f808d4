"""Where a skirt goes when the legs that it was scanned around come together.

A slice of it is a belt around two pulleys. In a stride one leg is ahead of the other, so cloth that only
followed the legs would pass through them as they closed. Instead it slides round: what touches a leg in both
poses stays put, and the rest is shared out evenly over the belt between.
"""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import lengths
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.skirts import Skirt
from odin_engine.rigging.slices import Beside
from odin_engine.rigging.triangles import Points, ramp

PULLEY_M = 0.08
"""A thigh's radius with its cloth."""
INSIDE_M = (0.0, 0.06)
"""From the line between the legs out to their skin, the underside of a solid skirt comes to slide too."""
FLARED_M = (0.3, 0.12)
"""Between these distances from that line, cloth comes to hang clear of the legs, and need not slide."""
WIDEST_TURN_RAD = 2.2
"""Of that line from its direction at rest. Past it the legs are crossed, and little touches them in both."""


def slid(
    along: np.ndarray, facing: np.ndarray, turn: np.ndarray, span: np.ndarray, rest_span: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each place's `along` and `facing` at rest, and how much the belt is stretched there.

    Angles are about the vertical, from the line between the legs at rest. The belt's two halves are alike,
    and each is measured from the middle of what stays put on a leg.
    """
    facing = facing - turn
    between = (along > 0) & (along < 1)
    facing = np.where(between, np.copysign(np.pi / 2, np.sin(facing)), facing)
    second, arc = np.divmod((facing + turn / 2) % (2 * np.pi), np.pi)
    length = PULLEY_M * arc + span * np.where(second, along, 1 - along).clip(0, 1)
    fixed, free = PULLEY_M * (np.pi - abs(turn)) / 2, PULLEY_M * abs(turn) + span
    stretch = (free + rest_span - span) / free
    sliding = (length > fixed) & (length < fixed + free)
    length += (stretch - 1) * (length - fixed).clip(0, free)
    crossed = (length - PULLEY_M * (np.pi - turn) / 2).clip(0, rest_span)
    rest_facing = (length - crossed) / PULLEY_M + turn / 2 + np.pi * second
    rest_along = np.where(second, crossed / rest_span, 1 - crossed / rest_span)
    return rest_along, rest_facing - facing - turn, np.where(sliding, stretch, 1)


def hanging_turn(graph: Graph, skirt: Skirt, body: FittedBody) -> Float[np.ndarray, "3 3"]:
    """What lets a gown hang straight from the pelvis, as it is, wherever its legs were guessed to be."""
    back = body.pose.turns[0].T
    middle = np.average(graph.places, 0, graph.areas * skirt.shares) - body.pose.joints[0]
    upright = Rotation.align_vectors([0, -1, 0], back @ middle)[0].as_matrix()
    return upright @ back


def gathered(
    back: Float[np.ndarray, "places 3 3"], beside: Beside, body: FittedBody
) -> tuple[Points, Float[np.ndarray, "places 3 3"]]:
    """The places at rest, and what becomes of a small step there. `back` undoes the joints' turns."""
    (left, right), (rest_left, rest_right) = beside.legs(body.bare_posed), beside.legs(body.bare_rest)
    across, out = (np.einsum("nab,nb->na", back, step) for step in (left - right, beside.out))
    turn, facing = (np.arctan2(-step[:, 2], step[:, 0]) for step in (across, out))
    spans = lengths(across), lengths(rest_left - rest_right)
    along, twist, stretch = slid(beside.along, facing, turn.clip(-WIDEST_TURN_RAD, WIDEST_TURN_RAD), *spans)

    reach = lengths(out[:, ::2])
    share, scanned = ramp(reach, *INSIDE_M) * ramp(reach, *FLARED_M), beside.along.clip(0, 1)
    twist = share * ((twist + np.pi) % (2 * np.pi) - np.pi)
    twisted = Rotation.from_rotvec(twist[:, None] * [0, 1, 0]).as_matrix()
    rest = beside.between(body.bare_rest, scanned + share * (along - scanned))
    tangent = np.column_stack([np.sin(facing), np.zeros(len(facing)), np.cos(facing)])
    squeeze = np.eye(3) + (share * (stretch - 1))[:, None, None] * tangent[:, None] * tangent[..., None]
    return rest + np.einsum("nab,nb->na", twisted, out), twisted @ squeeze @ back
