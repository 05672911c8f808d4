"""Two-bone IK in the frames that have a goal. In the others the joints ease back, so that none pops."""

from itertools import pairwise

import numpy as np

from odin_engine.geometry.vectors import dots, unit
from odin_engine.motion.actor import Actor
from odin_engine.motion.contacts.goals import Goal, posed_about_end
from odin_engine.motion.contacts.signals import Mask, Signal, eased
from odin_engine.motion.kinematics import Matrices, Posed, Vectors, inverse, swing, to_matrices, to_rotvecs
from odin_engine.motion.motion import PARENT

HINGE_BIAS = np.sin(np.radians(20))
"""A limb straighter than this has no plane of its own, and bends about its hinge."""
GRAZE_M, LIFTS = 0.002, 4
"""A hand or foot that passes deeper under the floor is lifted. Each round eases the last, and finds fewer."""


def bend_at(span: Signal, upper: float, lower: float) -> Signal:
    """The law of cosines, with zero for a straight limb."""
    return np.arccos(((span**2 - upper**2 - lower**2) / (2 * upper * lower)).clip(-1, 1))


def span_at(bend: Signal, upper: float, lower: float) -> Signal:
    return np.sqrt(upper**2 + lower**2 + 2 * upper * lower * np.cos(bend))


def reach(goal: Goal, posed: Posed, actor: Actor, rate: float) -> dict[str, Vectors]:
    """New poses for the limb's joints, or none if it stays clear of the floor."""
    first = goal.limb.joints[0]
    lowest_m = -goal.limb.clearance_m(posed_about_end(goal.limb, goal.turns, goal.digits, actor))
    known, end_m = goal.is_held, goal.end_m
    for _ in range(LIFTS):
        upper, lower, reached_m = _solve(goal, posed, end_m, known, rate)
        # A limb whose shoulder or hip is under the floor too cannot be helped.
        sinks = (reached_m[:, 2] < lowest_m - GRAZE_M) & ~known & (posed.places_m[first][:, 2] > 0)
        if not sinks.any():
            break
        end_m = np.where(sinks[:, None], np.column_stack([reached_m[:, :2], lowest_m]), end_m)
        known = known | sinks
    if not known.any():
        return {}
    whole = posed.turns[PARENT[first]], upper, lower, goal.turns
    relative = (to_rotvecs(inverse(parent) @ turns) for parent, turns in pairwise(whole))
    return dict(zip(goal.limb.joints, relative, strict=True)) | goal.digits


def _solve(
    goal: Goal, posed: Posed, end_m: Vectors, known: Mask, rate: float
) -> tuple[Matrices, Matrices, Vectors]:
    """The whole turns of the two bones, and where they then end."""
    start, middle, end = (posed.places_m[joint] for joint in goal.limb.joints)
    upper_turns, lower_turns = (posed.turns[joint] for joint in goal.limb.joints[:2])
    upper, lower, wanted = middle - start, end - middle, end_m - start

    axis = unit(np.cross(unit(upper), unit(lower)) + HINGE_BIAS * upper_turns @ goal.limb.hinge)
    # Turned by an angle about the axis, upper . lower = fixed + size * cos(angle + phase).
    fixed = dots(upper, axis) * dots(lower, axis)
    cosine, sine = dots(upper, lower) - fixed, dots(np.cross(upper, lower), axis)
    needed = (dots(wanted, wanted) - dots(upper, upper) - dots(lower, lower)) / 2
    angle = np.arccos(((needed - fixed) / np.hypot(cosine, sine)).clip(-1, 1)) - np.arctan2(sine, cosine)
    bend = to_matrices(axis * eased(angle, known, rate)[:, None])
    whole = upper + np.einsum("fab,fb->fa", bend, lower)

    aim = swing(whole, wanted)
    if goal.contacts.kneeling.any():
        line = unit(wanted)
        knee, pole = np.cross(line, np.einsum("fab,fb->fa", aim, upper)), np.cross(line, goal.knee_m - start)
        twist = eased(
            np.arctan2(dots(np.cross(knee, pole), line), dots(knee, pole)), goal.contacts.kneeling, rate
        )
        aim = to_matrices(line * twist[:, None]) @ aim
    aim = to_matrices(eased(to_rotvecs(aim), known, rate))
    return aim @ upper_turns, aim @ bend @ lower_turns, start + np.einsum("fab,fb->fa", aim, whole)
