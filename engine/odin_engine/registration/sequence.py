"""Scans of one person in motion: one shape, and each pose tracked from the one before."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from odin_engine.errors import OdinError
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.known import Known
from odin_engine.fitting.refine import refine
from odin_engine.progress import Progress, silent
from odin_engine.registration.confidence import Signs
from odin_engine.registration.evidence import weigh
from odin_engine.registration.finish import finish, points_needed
from odin_engine.registration.models import Models, models_for
from odin_engine.registration.options import EFFORTS, Options
from odin_engine.registration.performer import Performer, isolate_frame, meet
from odin_engine.registration.person import Person, find_person
from odin_engine.registration.pipeline import DEFAULTS
from odin_engine.registration.result import Registration
from odin_engine.registration.rough_pose import RoughPose
from odin_engine.registration.search import COARSE, COARSE_POINTS, FINE, FINE_POINTS
from odin_engine.scan import Scan

TRACKING = replace(EFFORTS["fast"], samples=1, diffusion_steps=2, hypotheses=1)
TRACKED_POINTS = 2600
INERTIA = 10.0
"""Holds what the scan hardly shows, such as a straight arm's roll, from flickering."""
LOST_TRACK = 0.08
"""A frame explained this much worse than the performer's own frames is searched afresh."""


def follow(
    person: Person, performer: Performer, models: Models, before: Fit | None
) -> tuple[Fit, Signs, float]:
    """The performer's shape in the best of the person's poses, and how much of the scan it explains."""
    anchors, agreement = person.hypotheses.anchors, person.hypotheses.agreement
    few, some = person.target.only(slice(COARSE_POINTS)), person.target.only(slice(FINE_POINTS))
    fits = models.first_fit(anchors.places)
    scale = torch.full_like(fits.scale, performer.size / person.figure.size)
    fits = replace(fits, betas=performer.betas.expand(len(fits), -1), scale=scale)
    fits = replace(fits, place=fits.place + (anchors.places - fits.posed(anchors.body).vertices).mean(1))
    anchors = replace(anchors, body=anchors.body.of_one_person(performer.betas))
    known = Known(models.prior, scale=float(scale[0]))
    fits = refine(fits, performer.coarse, few, anchors, replace(COARSE, steps=2 if before else 4), known)
    best = weigh(fits, performer.coarse, few).merit(agreement).argmax()[None] if len(fits) > 1 else slice(1)
    stage = replace(FINE, steps=3, reach=(0.035, 0.025), both_ways=0, inertia=INERTIA)
    fit = refine(fits[best], performer.fine, some, anchors[best], stage, known, before)
    evidence = weigh(fit, performer.fine, few)
    return fit, Signs.of(evidence, agreement[best], few.trust.mean()), float(evidence.explained)


@torch.no_grad()
def track(scans: Sequence[Scan], options: Options = DEFAULTS) -> Iterator[Registration]:
    """One registration after another, so that `scans` can read each file as it is needed."""
    if not scans:
        raise OdinError("A sequence needs at least one scan.")
    models, started, rng = models_for(options), time.perf_counter(), np.random.default_rng(options.seed)
    performer = meet(scans, models, options, rng)
    before: tuple[Fit, RoughPose] | None = None
    registration: Registration | None = None
    count = points_needed(options) if options.fingers else TRACKED_POINTS
    for index, scan in enumerate(scans):
        figure = isolate_frame(scan, index, count, rng, models)
        explained = -1.0
        if before is not None:
            person = find_person(figure, models, TRACKING, rng, before[1])
            fit, signs, explained = follow(person, performer, models, before[0])
        if explained < performer.explained - LOST_TRACK:
            fresh = find_person(figure, models, EFFORTS[options.quality], rng, None)
            if (found := follow(fresh, performer, models, None))[2] > explained:
                person, (fit, signs, explained) = fresh, found
        registration = finish(
            scan, person, fit, signs, models, options, started, silent, performer.offsets, registration
        )
        before = fit, RoughPose.of(registration.best.joint_frames, models.body)
        yield registration
        started = time.perf_counter()


def register_sequence(
    scans: Sequence[Scan], options: Options = DEFAULTS, report: Progress = silent
) -> list[Registration]:
    """Register scans of one person, in order and in one unit. All share their betas, offsets and scale."""
    registrations: list[Registration] = []
    report("Finding the person's shape", 0.0)
    for registration in track(scans, options):
        registrations.append(registration)
        report(f"Tracked {len(registrations)} of {len(scans)} scans", len(registrations) / len(scans))
    return registrations
