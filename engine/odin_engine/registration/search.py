"""From hypotheses to fits: all of them roughly, then the best one closely."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.fitting.fit import Fit, stacked
from odin_engine.fitting.matching import Target
from odin_engine.fitting.refine import KnownSize, Stage, refine
from odin_engine.fitting.terms import Anchors
from odin_engine.registration.confidence import confidence, part_confidence
from odin_engine.registration.evidence import weigh
from odin_engine.registration.hypotheses import SAME_PART, Hypotheses, part_distances
from odin_engine.registration.models import Models
from odin_engine.registration.options import HUMAN_HEIGHTS_M, METRES_PER_UNIT, Options

COARSE_POINTS, FINE_POINTS = 1200, 4000
COARSE = Stage(steps=5, reach=(0.12, 0.04), surface=2e6, anchors=0.5, pose=0.5, shape=4.0)
RESIZE = Stage(steps=5, reach=(0, 0), surface=0, anchors=1.0)
FINE = Stage(steps=8, reach=(0.05, 0.025), surface=6e6, anchors=0.2, pose=0.4, shape=12.0)
PARTIAL = 0.75
"""A scan is partial when it covers less of the skin than this, against how much of it the skin explains."""
AS_GOOD = 0.04
MOST_SHOWN = 4


@dataclass(frozen=True)
class Ranked:
    fits: Fit
    confidence: Float[Tensor, " fits"]
    part_confidence: Float[Tensor, "fits parts"]


def known_size(options: Options, size: float, models: Models) -> KnownSize:
    """What the options fix, for a working frame whose unit is `size` of the scan's."""
    if options.unit is None:
        return KnownSize(height_m=options.height_m)
    metres = size * METRES_PER_UNIT[options.unit]
    heights = models.body.template[:, 1]
    height = metres * float(heights.max() - heights.min())
    if not HUMAN_HEIGHTS_M[0] <= height <= HUMAN_HEIGHTS_M[1]:
        raise OdinError(
            f"If the scan's unit were {options.unit}, the person would be {height:.3g} m tall. Check the unit."
        )
    return KnownSize(scale=1 / metres)


def resized(fits: Fit, models: Models, target: Target, known: KnownSize) -> Fit:
    """The same figures, with their size moved from the scale into the betas."""
    if known == KnownSize():
        return fits
    places = fits.posed(models.ordered).vertices
    here = Anchors(models.ordered, places, torch.full_like(places[..., 0], 0.01))
    return refine(fits, models.coarse, target, here, RESIZE, known)


def distinct(fits: Fit, models: Models) -> list[int]:
    """The fits that differ from all before them."""
    places = fits.posed(models.ordered).vertices
    same = (part_distances(places, places, models.ordered).amax(-1) < SAME_PART).tril(-1)
    return (~same.any(1)).nonzero()[:MOST_SHOWN, 0].tolist()


def search(
    hypotheses: Hypotheses, target: Target, models: Models, fine_steps: int, known: KnownSize
) -> Ranked:
    anchors, few, some = (
        hypotheses.anchors,
        target.only(slice(COARSE_POINTS)),
        target.only(slice(FINE_POINTS)),
    )
    fits = refine(models.first_fit(anchors.places), models.coarse, few, anchors, COARSE, KnownSize())
    evidence = weigh(fits, models.coarse, few)
    merit, order = evidence.merit(hypotheses.agreement).sort(descending=True, stable=True)
    order = order[merit > merit[0] - AS_GOOD]
    fits, best = resized(fits[order], models, few, known), order[:1]

    stage = replace(FINE, steps=fine_steps)
    if evidence.covered[best] < PARTIAL * evidence.explained[best]:
        stage = replace(stage, both_ways=0)
    fits = stacked([refine(fits[:1], models.fine, some, anchors[best], stage, known), fits[1:]])
    shown = distinct(fits, models)
    evidence, agreement = weigh(fits[shown], models.fine, few), hypotheses.agreement[order[shown]]
    return Ranked(fits[shown], confidence(evidence, agreement), part_confidence(evidence, agreement))
