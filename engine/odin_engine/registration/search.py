"""From hypotheses to fits: all of them roughly, then each scan's best closely."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.fitting.chamfer import descend
from odin_engine.fitting.fit import Fit, stacked
from odin_engine.fitting.known import Known
from odin_engine.fitting.matching import Target, stacked_targets
from odin_engine.fitting.refine import BOTH_WAYS, Stage, refine
from odin_engine.fitting.terms import Anchors
from odin_engine.registration.confidence import Signs
from odin_engine.registration.evidence import weigh
from odin_engine.registration.hypotheses import SAME_PART, part_distances, stacked_hypotheses
from odin_engine.registration.models import Models
from odin_engine.registration.person import Person
from odin_engine.schema.options import Effort

COARSE_POINTS, FINE_POINTS = 1200, 4096
SETTLE = Stage(steps=2, reach=(0, 0), surface=0, anchors=3.0, pose=0.5)
COARSE = Stage(steps=5, reach=(0.12, 0.04), surface=2e6, anchors=1.5, pose=0.5, shape=4.0)
RESIZE = Stage(steps=5, reach=(0, 0), surface=0, anchors=1.0, pose=0.1)
# The shape is held far tighter than people vary. Left free, it slides skin along the limbs to gain a
# millimetre that the offsets would gain anyway.
FINE = Stage(steps=8, reach=(0.05, 0.025), surface=6e6, anchors=0.4, pose=0.25, shape=18.0)
ANCHORS_IF_PARTIAL, NOISE_THAT_DOUBLES_ANCHORS = 4, 0.008
AS_GOOD = 0.04
MOST_SHOWN = 4


def resized(fits: Fit, models: Models, target: Target, known: Known) -> Fit:
    """The same figures, with their size moved from the scale into the betas."""
    if known.scale is None and known.height_m is None:
        return fits
    places = fits.posed(models.ordered).vertices
    here = Anchors(models.ordered, places, torch.full_like(places[..., 0], 0.01))
    return refine(fits, models.coarse, target, here, RESIZE, known)


def fine_stage(effort: Effort, partial: Bool[Tensor, " fits"], noise: Float[Tensor, " fits"]) -> Stage:
    """The less the surface tells, the more the network's points count."""
    doubt = torch.where(partial, ANCHORS_IF_PARTIAL, 1) + noise / NOISE_THAT_DOUBLES_ANCHORS
    both_ways = None if partial.all() else BOTH_WAYS * ~partial[:, None]
    return replace(FINE, steps=effort.fine_steps, anchors=FINE.anchors * doubt[:, None], both_ways=both_ways)


def contenders(merit: Float[Tensor, " fits"], scans: list[int]) -> list[list[int]]:
    """For each scan, its best fit and then those about as good."""
    merits: list[float] = merit.tolist()
    ranked: dict[int, list[int]] = {scan: [] for scan in scans}
    for fit in sorted(range(len(scans)), key=merits.__getitem__, reverse=True):
        group = ranked[scans[fit]]
        if not group or merits[fit] > merits[group[0]] - AS_GOOD:
            group.append(fit)
    return list(ranked.values())


def distinct(fits: Fit, groups: list[list[int]], models: Models) -> list[Tensor]:
    """Of each group, the fits that differ from all before them."""
    places, shown = fits.posed(models.ordered).vertices, []
    for group in groups:
        own = torch.tensor(group, device=places.device)
        same = (part_distances(places[own], places[own], models.ordered).amax(-1) < SAME_PART).tril(-1)
        shown.append(own[~same.any(1)][:MOST_SHOWN])
    return shown


def search(people: Sequence[Person], models: Models, effort: Effort, known: Known) -> list[tuple[Fit, Signs]]:
    """For each person, the best fit, then those that differ from it and explain the scan about as well."""
    hypotheses = stacked_hypotheses([person.hypotheses for person in people])
    scans = [scan for scan, person in enumerate(people) for _ in person.hypotheses.agreement]
    some = stacked_targets([person.target for person in people], FINE_POINTS)
    few, anchors = some.only(slice(COARSE_POINTS))[scans], hypotheses.anchors
    fits = models.first_fit(anchors.places)
    if effort.adam_steps:
        points = [person.target.points[0, :FINE_POINTS] for person in people]
        descents = [
            descend(fits[[fit]], models.body, points[scan], effort.adam_steps, known.prior)
            for fit, scan in enumerate(scans)
        ]
        fits, groups = resized(stacked(descents), models, few, known[scans]), [[fit] for fit in scans]
    else:
        fits = refine(fits, models.coarse, few, anchors, SETTLE, Known(known.prior))
        fits = refine(fits, models.coarse, few, anchors, COARSE, Known(known.prior))
        evidence = weigh(fits, models.coarse, few)
        groups = contenders(evidence.merit(hypotheses.agreement), scans)
        fits, best = resized(fits, models, few, known[scans]), [group[0] for group in groups]
        noise = fits.scale.new_tensor([person.noise for person in people])
        stage = fine_stage(effort, evidence.partial[best], noise)
        fits = fits.replacing(best, refine(fits[best], models.fine, some, anchors[best], stage, known))

    shown = distinct(fits, groups, models)
    rows = torch.cat(shown)
    seen = few[rows]
    signs = Signs.of(weigh(fits[rows], models.fine, seen), hypotheses.agreement[rows], seen)
    places = torch.arange(len(rows), device=rows.device).split([*map(len, shown)])
    return [(fits[own], signs[place]) for own, place in zip(shown, places, strict=True)]
