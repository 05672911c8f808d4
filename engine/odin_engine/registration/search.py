"""From hypotheses to fits: all of them roughly, then the best one closely."""

from dataclasses import replace

import torch

from odin_engine.fitting.chamfer import descend
from odin_engine.fitting.fit import Fit, stacked
from odin_engine.fitting.known import Known
from odin_engine.fitting.matching import Target
from odin_engine.fitting.refine import Stage, refine
from odin_engine.fitting.terms import Anchors
from odin_engine.registration.confidence import Signs
from odin_engine.registration.evidence import weigh
from odin_engine.registration.hypotheses import SAME_PART, Hypotheses, part_distances
from odin_engine.registration.models import Models
from odin_engine.registration.options import Effort

COARSE_POINTS, FINE_POINTS = 1200, 4096
SETTLE = Stage(steps=2, reach=(0, 0), surface=0, anchors=3.0, pose=0.5)
COARSE = Stage(steps=5, reach=(0.12, 0.04), surface=2e6, anchors=1.5, pose=0.5, shape=4.0)
RESIZE = Stage(steps=5, reach=(0, 0), surface=0, anchors=1.0, pose=0.1)
# The shape is held far tighter than people vary. Left free, it slides skin along the limbs to gain a
# millimetre that the offsets would gain anyway.
FINE = Stage(steps=8, reach=(0.05, 0.025), surface=6e6, anchors=0.2, pose=0.4, shape=12.0)
AS_GOOD = 0.04
MOST_SHOWN = 4


def resized(fits: Fit, models: Models, target: Target, known: Known) -> Fit:
    """The same figures, with their size moved from the scale into the betas."""
    if known.scale is None and known.height_m is None:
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
    hypotheses: Hypotheses, target: Target, models: Models, effort: Effort, known: Known
) -> tuple[Fit, Signs]:
    """The best fit, then those that differ from it and explain the scan about as well."""
    anchors, agreement = hypotheses.anchors, hypotheses.agreement
    few, some = target.only(slice(COARSE_POINTS)), target.only(slice(FINE_POINTS))
    fits = models.first_fit(anchors.places)
    if effort.adam_steps:
        fits = descend(fits[:1], models.body, some.points, effort.adam_steps, known.prior)
        fits, agreement = resized(fits, models, few, known), agreement[:1]
    else:
        fits = refine(fits, models.coarse, few, anchors, SETTLE, Known(known.prior))
        fits = refine(fits, models.coarse, few, anchors, COARSE, Known(known.prior))
        evidence = weigh(fits, models.coarse, few)
        merit, order = evidence.merit(agreement).sort(descending=True, stable=True)
        order = order[merit > merit[0] - AS_GOOD]
        fits = resized(fits[order], models, few, known)
        stage = replace(
            FINE, steps=effort.fine_steps, both_ways=FINE.both_ways * (not evidence.partial[order[0]])
        )
        fits = stacked([refine(fits[:1], models.fine, some, anchors[order[:1]], stage, known), fits[1:]])
        shown = distinct(fits, models)
        fits, agreement = fits[shown], agreement[order[shown]]
    return fits, Signs.of(weigh(fits, models.fine, few), agreement, few.trust.mean())
