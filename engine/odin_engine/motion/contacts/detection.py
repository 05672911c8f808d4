"""When each foot, hand and knee is on the floor. The limits are wide, since the clip is known to be off."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.motion.contacts.limbs import Limb
from odin_engine.motion.contacts.signals import Mask, Signal, lasting, runs, velocity
from odin_engine.motion.kinematics import Posed

LONGEST_FLIGHT_S = 0.8
"""A jump of 80 cm. Feet that stay up for longer stand on something, or the capture has drifted."""
MOST_DRIFT_M = 0.12
"""With `NEAR_FLOOR_M`, less than a stair's 17 cm, so that a foot on a step stays on it."""
NEAR_FLOOR_M, ON_FLOOR_M = 0.04, 0.01
"""Above the lower foot's level: for a foot that is still, and for one that slides or turns."""
LIFTED_M = 0.015
"""Above where it stood, a foot has left. Captures waver by less within a step."""
STILL_M_S, STILL_SHARE_OF_TRAVEL = 0.35, 0.25
"""A planted foot slides by as much of the body's speed as the legs are too long or too short."""
RISING_M_S = 0.45
"""A landing foot comes down at 1 m/s or more, until it touches."""
SHORTEST_STEP_S, SHORTEST_LEAN_S = 0.06, 0.2
"""A sprinter's foot is down for 0.1 s. A hand or a knee that stops for less than a lean only turns about."""
WRIST_HEIGHT_M, KNEE_GAP_M = 0.14, 0.07
"""A wrist is 3 cm up when it bears weight, and a knee on the floor. Other proportions add the rest."""
KNEELING = np.radians(45)
"""A straighter knee near the floor belongs to someone lying down."""


@dataclass(frozen=True)
class Contacts:
    touching: Mask
    """The hand or the foot is on the floor, though it may slide."""
    planted: Mask
    kneeling: Mask


def detect_contacts(limbs: list[Limb], posed: Posed, rate: float) -> list[Contacts]:
    lower_foot_m = np.min([limb.clearance_m(posed) for limb in limbs if limb.is_leg], axis=0)
    level_m = ndimage.grey_opening(lower_foot_m, round(LONGEST_FLIGHT_S * rate) | 1, mode="nearest")
    travel = lengths(velocity(posed.places_m["pelvis"], rate)[:, :2])
    still = STILL_M_S + STILL_SHARE_OF_TRAVEL * travel
    return [
        _of_leg(limb, posed, rate, still, level_m.clip(0, MOST_DRIFT_M))
        if limb.is_leg
        else _of_arm(limb, posed, rate, still)
        for limb in limbs
    ]


def _of_leg(leg: Limb, posed: Posed, rate: float, still: Signal, level_m: Signal) -> Contacts:
    pads = leg.pads(posed)
    heights, moves = pads[..., 2], velocity(pads, rate)
    clearance = heights.min(axis=1)
    # A rolling foot moves everywhere but where it touches.
    is_low = heights < clearance[:, None] + 2 * ON_FLOOR_M
    is_still = (lengths(moves[..., :2]) < still[:, None]) & (np.abs(moves[..., 2]) < RISING_M_S)
    near = clearance < level_m + NEAR_FLOOR_M
    planted = _cleaned(near & (is_low & is_still).any(axis=1), near, SHORTEST_STEP_S * rate)
    for run in runs(planted):
        # A hop begins before the foot gathers speed.
        down = np.flatnonzero(clearance[run] < np.median(clearance[run]) + LIFTED_M)
        planted[run][: down[0]] = planted[run][down[-1] + 1 :] = False
    bearing = (clearance < level_m + ON_FLOOR_M) & (np.abs(velocity(clearance, rate)) < RISING_M_S)
    touching = planted | lasting(bearing & ~planted, SHORTEST_LEAN_S * rate)

    hip, knee, ankle = (posed.places_m[joint] for joint in leg.joints)
    is_bent = dots(unit(knee - hip), unit(ankle - knee)) < np.cos(KNEELING)
    is_down = is_bent & (knee[:, 2] - leg.knee_radius_m < KNEE_GAP_M)
    kneeling = _cleaned(is_down & (lengths(velocity(knee, rate)) < still), is_down, SHORTEST_LEAN_S * rate)
    return Contacts(touching, planted, kneeling)


def _of_arm(arm: Limb, posed: Posed, rate: float, still: Signal) -> Contacts:
    wrist = posed.places_m[arm.joints[2]]
    near = wrist[:, 2] < WRIST_HEIGHT_M
    planted = _cleaned(near & (lengths(velocity(wrist, rate)) < still), near, SHORTEST_LEAN_S * rate)
    return Contacts(planted, planted, np.zeros_like(planted))


def _cleaned(still: Mask, near: Mask, shortest: float) -> Mask:
    """A moment's twitch does not end a contact, and a moment's rest does not make one."""
    return lasting(near & ~lasting(~still, shortest), shortest)
