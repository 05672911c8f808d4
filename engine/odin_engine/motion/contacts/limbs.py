"""Arms and legs, and the skin with which each meets the floor."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import unit
from odin_engine.motion.actor import Actor
from odin_engine.motion.kinematics import Posed, Vectors
from odin_engine.motion.motion import PARENT

DIRECTIONS = unit(np.mgrid[-2:3, -2:3, -2:3].reshape(3, -1).T.astype(float))
"""The skin's farthest points along these outline a heel or a finger to about 2 mm."""
STAND_IN_SKIN_M: dict[str, list[tuple[float, float, float]]] = {
    "ankle": [(-0.03, -0.075, -0.04), (0.03, -0.075, -0.04)],
    "foot": [(-0.04, -0.025, 0.001), (0.04, -0.025, 0.001), (0, -0.025, 0.06)],
    "knee": [(0, 0, 0.05)],
    "wrist": [(x, y, z) for x in (0.01, 0.1) for y in (-0.02, 0.02) for z in (-0.03, 0.03)],
}
"""From each left joint, as on the built-in body, for a rig whose body was removed."""
BENT_KNEE = 0.75
"""Skinning draws a kneecap in as it bends, to about this share of its distance from the joint."""
ARCH = 0.4, 0.92
"""From the ankle at 0 to the ball at 1. The tip of a high heel lies ahead of the ankle at rest."""
BALL = -1
"""Among a foot's pads, the one under the toes' joint."""
NEAR_JOINT_M = 0.09
"""No skin of a knee, a heel or a finger is farther from its joint, unless it is a skirt or a thing held."""


@dataclass(frozen=True)
class Limb:
    joints: tuple[str, str, str]
    hinge: Float[np.ndarray, " 3"]
    """The middle joint bends about this axis of the zero pose."""
    pads_m: dict[str, Vectors]
    """The outermost skin of the hand or foot, from the joint that carries it."""
    knee_radius_m: float | None

    @property
    def is_leg(self) -> bool:
        return self.knee_radius_m is not None

    def pads(self, posed: Posed) -> Float[np.ndarray, "frames pads 3"]:
        # With the pads last in memory, which makes each joint one matrix product.
        places = np.empty((len(posed.turns[self.joints[2]]), 3, sum(map(len, self.pads_m.values()))))
        ends = np.cumsum([len(offsets) for offsets in self.pads_m.values()])
        for (joint, offsets), part in zip(self.pads_m.items(), np.split(places, ends[:-1], 2), strict=True):
            carried = (posed.turns[joint].reshape(-1, 3) @ offsets.T).reshape(part.shape)
            np.add(carried, posed.places_m[joint][..., None], out=part)
        return places.swapaxes(1, 2)

    def clearance_m(self, posed: Posed) -> Float[np.ndarray, " frames"]:
        lowest = [
            posed.places_m[joint][:, 2] + (offsets @ posed.turns[joint][:, 2].T.copy()).min(axis=0)
            for joint, offsets in self.pads_m.items()
        ]
        return np.min(lowest, axis=0)


def limbs_of(actor: Actor) -> list[Limb]:
    limbs = []
    for side, sign in (("left", 1), ("right", -1)):
        skin_m = _stand_in_skin(actor, side, sign) if actor.skin_m is None else actor.skin_m
        skin_m = skin_m[sign * (skin_m[:, 0] - actor["pelvis"][0]) > 0]
        limbs += [_leg(actor, side, skin_m), _arm(actor, side, sign, skin_m)]
    return limbs


def _stand_in_skin(actor: Actor, side: str, sign: int) -> Vectors:
    return np.vstack(
        [
            actor[f"{side}_{joint}"] + np.multiply(skin, (sign, 1, 1))
            for joint, skin in STAND_IN_SKIN_M.items()
        ]
    )


def _leg(actor: Actor, side: str, skin_m: Vectors) -> Limb:
    hip, knee, ankle, ball = (f"{side}_{joint}" for joint in ("hip", "knee", "ankle", "foot"))
    foot = skin_m[skin_m[:, 1] < actor[ankle][1]]
    # The arch is left out, so that a foot rolls on its heel or its toes and on nothing between.
    along = (foot[:, 2] - actor[ankle][2]) / (actor[ball][2] - actor[ankle][2])
    heel, toes = foot[along < ARCH[0]], foot[along > ARCH[1]]
    pads_m = {
        joint: _outermost(part - actor[joint]) if len(part) else np.array(STAND_IN_SKIN_M[kind])
        for joint, kind, part in ((ankle, "ankle", heel), (ball, "foot", toes))
    }
    pads_m[ball] = np.vstack([pads_m[ball], (0, pads_m[ball][:, 1].min(), 0)])
    around = skin_m - actor[knee]
    kneecap = around[np.linalg.norm(around, axis=1) < NEAR_JOINT_M, 2]
    return Limb(
        (hip, knee, ankle), np.array([1.0, 0, 0]), pads_m, BENT_KNEE * kneecap.max(initial=NEAR_JOINT_M / 2)
    )


def _arm(actor: Actor, side: str, sign: int, skin_m: Vectors) -> Limb:
    shoulder, elbow, wrist = (f"{side}_{joint}" for joint in ("shoulder", "elbow", "wrist"))
    hand = skin_m[sign * (skin_m[:, 0] - actor[wrist][0]) > 0]
    joints = [wrist, *fingers_of(wrist, actor.names)]
    # A bone's skin lies beyond its joint, by about a finger's bone.
    middles = [actor[joint] + 0.02 * unit(actor[joint] - actor[PARENT[joint]]) for joint in joints]
    nearest = cKDTree(middles).query(hand)[1]
    pads_m = {
        joints[each]: _outermost(hand[nearest == each] - actor[joints[each]]) for each in np.unique(nearest)
    }
    return Limb((shoulder, elbow, wrist), np.array([0.0, -sign, 0]), {wrist: np.zeros((1, 3))} | pads_m, None)


def fingers_of(wrist: str, names: tuple[str, ...]) -> list[str]:
    """Every joint below the wrist, each after its parent."""
    below = [wrist]
    for name in names[1:]:
        if PARENT[name] in below:
            below.append(name)
    return below[1:]


def _outermost(points: Vectors) -> Vectors:
    return points[np.unique((points @ DIRECTIONS.T).argmax(axis=0))]
