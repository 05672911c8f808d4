"""A hand that the scan does not show, put out of sight rather than on the cloth beside it."""

from dataclasses import dataclass

import torch

from odin_engine.body.angles import limits
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.probes import Probes
from odin_engine.geometry.neighbours import Neighbours


@dataclass(frozen=True)
class PocketConfig:
    strained_rad: float = 0.15
    """A wrist this near its sideways limit was dragged there. Nobody holds one so."""
    bends_rad: tuple[float, float] = (0.45, 0.6)
    """How far a wrist at ease goes sideways, and up or down,"""
    bends: int = 7
    """in so many steps each."""
    showing_m: float = 0.003
    """Skin this far above the scan would have been seen."""
    most_showing: float = 0.06
    """Of the hand: a thumb."""
    ease: float = 0.1
    """The share that may show to spare a square radian of bending."""


POCKET = PocketConfig()


def pocketed(fit: Fit, hand: Probes, wrist: int, target: Target) -> Fit:
    """With a strained wrist eased so that the hand lies inside the scan, if it can."""
    low, high = limits(hand.whole.joint_names, fit.scale.device)[:, wrist, 1]
    if torch.minimum(fit.angles[0, wrist, 1] - low, high - fit.angles[0, wrist, 1]) > POCKET.strained_rad:
        return fit
    steps = torch.linspace(-1, 1, POCKET.bends, device=low.device)
    bends = torch.cartesian_prod(*(most * steps for most in POCKET.bends_rad))
    tries = fit[[0] * len(bends)]
    tries.angles[:, wrist, 1:] = bends
    skin, points = tries.posed(hand.body).vertices, target.points[0]
    nearest = Neighbours(points).nearest(skin.flatten(0, 1)).reshape(len(tries), -1)
    heights = ((skin - points[nearest]) * target.normals[0, nearest]).sum(-1)
    showing = (heights > POCKET.showing_m).float().mean(1)
    best = (
        (showing + POCKET.ease * bends.square().sum(1)).where(showing < POCKET.most_showing, torch.inf).min(0)
    )
    return tries[best.indices[None]] if best.values.isfinite() else fit
