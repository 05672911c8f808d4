"""How people pose for a portrait or a sculptor: at ease, with a foot up, seated or reclining."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import mirrored
from odin_engine.body.postures import LEGS, leg
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.training.dice import LEG, TRUNK, Dice, Poses, joints_of, posture_table

_STANDING, _SEATED = leg((0, 0.1, -0.03), 0.1), leg((-1.4, 0.05, 0.03), 1.55)
_OUTSTRETCHED = leg((-1.4, 0.2, 0), 0.3, 0.5)
# How often, the range of the pelvis's forward lean in radians, and each leg as under an upright pelvis.
_STANCES = {
    "at ease": (3, (-0.1, 0.1), _STANDING, leg((-0.25, 0.2, 0.08), 0.55, 0.2, -0.3)),
    "ankles crossed": (1, (-0.1, 0.1), _STANDING, leg((-0.35, 0.35, -0.3), 0.45, 0.4)),
    "on a low step": (2, (-0.1, 0.3), _STANDING, leg((-0.7, 0.05, 0.03), 1.2, 0.1)),
    "on a high step": (3, (-0.1, 0.8), _STANDING, leg((-1.4, 0.1, 0.12), 1.6)),
    "seated": (1.5, (-0.4, 0.3), _SEATED, leg((-1.2, 0.1, 0.2), 1.0, 0.3)),
    "a foot drawn back": (1.5, (-0.3, 0.3), _SEATED, leg((-1.25, 0.1, 0.05), 2.05, 0.3)),
    "legs aside": (1.5, (-0.3, 0.3), leg((-1.4, 0.45, 0.1), 1.8, 0.3), leg((-1.35, -0.45, 0), 2.0, 0.4)),
    "knees crossed": (1.5, (-0.5, 0.1), leg((-1.35, 0, -0.1), 1.45), leg((-1.9, 0.35, -0.3), 1.45, 0.4)),
    "ankle on knee": (0.7, (-0.5, 0.1), _SEATED, leg((-1.8, 1.4, 0.45), 1.7, 0.2)),
    "shins crossed": (1, (-0.5, 0.2), leg((-1.25, 0.5, 0.15), 1.4, 0.3), leg((-1.3, 0.5, 0.15), 1.0, 0.4)),
    "reclining": (1, (-1.4, -0.6), _OUTSTRETCHED, leg((-2.2, 0.1, 0.05), 1.6, 0.5)),
    "reclining, crossed": (1, (-1.4, -0.6), _OUTSTRETCHED, leg((-1.75, 0.2, -0.25), 0.7, 0.5)),
    "reclining, tucked": (0.5, (-1.2, -0.4), _OUTSTRETCHED, LEGS["cross-legged"]),
}


def stances(angles: Poses, dice: Dice) -> tuple[Poses, Float[Tensor, "poses 3"]]:
    """The poses with the legs and trunk of a stance, and the way up in the pelvis's frame."""
    often, leans, lefts, rights = zip(*_STANCES.values(), strict=True)
    chosen, joints = dice.among(torch.tensor(often)), len(SMPLH_NAMES)
    least, most = torch.tensor(leans)[chosen].T
    lean = least.lerp(most, dice.uniform())
    legs = posture_table(lefts)[chosen].where(joints_of(LEG, "left"), posture_table(rights)[chosen])
    legs[:, 1:3, 0] -= lean[:, None]
    legs = legs.where(dice.chance(0.5), mirrored(legs, SMPLH_NAMES)) + 0.09 * dice.normal(joints, 3)
    # The spine curves as a whole, and further forward the more the pelvis leans either way.
    curve = 0.09 * dice.normal(1, 3) + 0.05 * dice.normal(joints, 3)
    curve[..., 0] += (0.1 + 0.3 * lean.abs()[:, None]) * dice.uniform(1)
    # Those who recline also roll onto one hip.
    roll = dice.normal() * torch.where(lean < -0.6, 0.5, 0.06)
    up = torch.stack([roll.sin(), lean.cos() * roll.cos(), -lean.sin() * roll.cos()], 1)
    return legs.where(joints_of(LEG), curve.where(joints_of(TRUNK), angles)), up
