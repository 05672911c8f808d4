"""Scans of one person in motion: one shape, and each pose tracked from the one before."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.device import with_cpu_fallback
from odin_engine.errors import OdinError
from odin_engine.fitting.known import Known
from odin_engine.fitting.refine import refine
from odin_engine.progress import Progress, silent
from odin_engine.registration.confidence import Signs
from odin_engine.registration.evidence import weigh
from odin_engine.registration.figure import figures_in
from odin_engine.registration.finish import with_fingers, with_skin
from odin_engine.registration.locate import Found, locate
from odin_engine.registration.models import Models, models_for
from odin_engine.registration.performer import Performer, meet, naming_frame
from odin_engine.registration.person import Person, find_people
from odin_engine.registration.pipeline import DEFAULTS
from odin_engine.registration.report import to_registration
from odin_engine.registration.rough_pose import RoughPose
from odin_engine.registration.search import COARSE, COARSE_POINTS, FINE, FINE_POINTS
from odin_engine.registration.subject import Subject
from odin_engine.registration.surface import Surface
from odin_engine.scan import Scan
from odin_engine.schema.options import EFFORTS, Options
from odin_engine.schema.results import Registration

TRACKING = replace(EFFORTS["fast"], samples=1, diffusion_steps=2, hypotheses=1)
TRACKED_POINTS = 3400
INERTIA = 10.0
"""Holds what the scan hardly shows, such as a straight arm's roll, from flickering."""
LOST_TRACK = 0.08
"""A frame explained this much worse than the performer's own frames is searched afresh."""


def follow(
    person: Person, performer: Performer, models: Models, before: Float[Tensor, "1 joints 3"] | None
) -> tuple[Found, float]:
    """The performer's shape in the best of the person's poses, and how much of the scan it explains."""
    anchors, agreement = person.hypotheses.anchors, person.hypotheses.agreement
    few, some = person.target.only(slice(COARSE_POINTS)), person.target.only(slice(FINE_POINTS))
    fits = models.first_fit(anchors.places)
    scale = torch.full_like(fits.scale, performer.size / person.figure.size)
    fits = replace(fits, betas=performer.betas.expand(len(fits), -1), scale=scale)
    fits = replace(fits, place=fits.place + (anchors.places - fits.posed(anchors.body).vertices).mean(1))
    anchors = replace(anchors, body=anchors.body.of_one_person(performer.betas))
    known = Known(models.prior, scale=scale[:1])
    fits = refine(
        fits, performer.coarse, few, anchors, replace(COARSE, steps=4 if before is None else 2), known
    )
    best = weigh(fits, performer.coarse, few).merit(agreement).argmax()[None] if len(fits) > 1 else slice(1)
    stage = replace(FINE, steps=3, reach=(0.035, 0.025), both_ways=None, inertia=INERTIA)
    fit = refine(fits[best], performer.fine, some, anchors[best], stage, known, before)
    evidence = weigh(fit, performer.fine, few)
    found = Found(person, models.body, fit, Signs.of(evidence, agreement[best], few))
    return found, float(evidence.explained)


@dataclass
class Tracker:
    """What passes from frame to frame. A frame that fails leaves it as it was, to be tried on the CPU."""

    scans: Sequence[Scan]
    options: Options
    rng: np.random.Generator
    performer: Performer | None = None
    before: tuple[Registration, Float[Tensor, "1 joints 3"]] | None = None

    def find(self, scan: Scan, performer: Performer, models: Models) -> Found:
        tried = []
        if self.before is not None:
            count = self.options.points_needed if self.options.fingers else TRACKED_POINTS
            figure = next(figures_in(Surface.of(scan), count, self.rng, models.device))
            subject = Subject(scan, self.rng, RoughPose.of(self.before[0].best.joint_frames))
            (person,) = find_people([subject], [figure], models, TRACKING)
            tried.append(follow(person, performer, models, self.before[1].to(models.device)))
        if not tried or tried[0][1] < performer.explained - LOST_TRACK:
            sizeless = replace(self.options, unit=None, height_m=None)
            (fresh,) = locate([Subject(scan, self.rng)], models, sizeless, silent)
            tried.append(follow(fresh.person, performer, models, None))
        return max(tried, key=lambda one: one[1])[0]

    @torch.no_grad()
    def register(self, index: int, device: str) -> Registration:
        options = self.options = replace(self.options, device=device)
        models, started = models_for(options), time.perf_counter()
        performer = self.performer = (self.performer or meet(self.scans, models, options, self.rng)).on(
            models
        )
        scan, earlier = self.scans[index], self.before[0] if self.before else None
        with naming_frame(index):
            found = self.find(scan, performer, models)
        whole = with_fingers(found, models) if options.fingers else found
        registration = to_registration(whole, performer.offsets[None], models, options, earlier)
        if options.skin:
            registration = with_skin(registration, scan, whole, models)
        self.before = registration, found.fits.angles
        return replace(registration, seconds=time.perf_counter() - started)


def track(scans: Sequence[Scan], options: Options = DEFAULTS) -> Iterator[Registration]:
    """One registration after another, so that `scans` can read each file as it is needed."""
    if not scans:
        raise OdinError("A sequence needs at least one scan.")
    tracker = Tracker(scans, options, np.random.default_rng(options.seed))
    for index in range(len(scans)):
        yield with_cpu_fallback(tracker.options.device, partial(tracker.register, index))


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
