"""Scans of one person in motion: one shape, and each pose tracked from the one before."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.device import with_cpu_fallback
from odin_engine.errors import OdinError
from odin_engine.fitting.stage import Priors
from odin_engine.pipeline.own_models import OutputBody, models_for
from odin_engine.progress import Progress, silent
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.detail import add_fingers, add_offsets
from odin_engine.registration.fit.evidence import measure_evidence
from odin_engine.registration.fit.schedule import COARSE, COARSE_POINTS, FINE, FitBatch, GaussNewton
from odin_engine.registration.fit.scoring import Clothes, FittedPerson, score_fits
from odin_engine.registration.fit.undress import undress
from odin_engine.registration.isolate.candidates import isolate
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.models import Models
from odin_engine.registration.predict.prediction import Prediction, Sampling, predict
from odin_engine.registration.search import find_person
from odin_engine.registration.units import priors_for
from odin_engine.rigging.bind import bind_scan
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.schema.results import Registration


@dataclass(frozen=True)
class TrackingConfig:
    shape_frames: tuple[float, ...] = (0.5, 0.1, 0.9, 0.3, 0.7)
    """Tried for the shape, as shares of the sequence: any first few of them are spread over it."""
    frames_per_shape_frame: int = 30
    """So that finding the shape adds little to the time for tracking."""
    least_confidence: float = 0.8
    """Of a frame that gives the shape."""

    sampling: Sampling = Sampling(samples=1, diffusion_steps=2, hypotheses=1)
    points: int = 3400
    """About one for each fine probe. A frame's time goes with them."""
    schedule: GaussNewton = GaussNewton(
        coarse=(replace(COARSE, steps=2),),
        # Inertia holds what the scan hardly shows, such as a straight arm's roll, from flickering.
        fine=replace(FINE, steps=3, reach_m=(0.035, 0.025), skin_to_scan_share=None, inertia_weight=10.0),
        starts_at_size=True,
        as_good=0.0,
        partial_anchor_factor=1.0,
        doubling_noise_m=np.inf,
    )
    """Short, since the shape is known and the pose nearly so."""
    afresh: GaussNewton = replace(schedule, coarse=(replace(COARSE, steps=4),))
    """For a frame with no good one before it."""
    lost: float = 0.08
    """A frame is searched afresh when this much less of it is explained than of the shape's: about an arm."""


TRACKING = TrackingConfig()


@contextmanager
def _naming_frame(index: int) -> Iterator[None]:
    try:
        yield
    except OdinError as error:
        raise OdinError(f"Scan {index + 1} of the sequence: {error}") from error


@dataclass(frozen=True)
class _Shape:
    """What all the frames share."""

    betas: Float[Tensor, " betas"]
    offsets: Float[Tensor, "verts 3"]
    clothes: Clothes
    scale: float
    """Scan units to a metre."""
    explained: float
    models: Models
    """With this shape for good."""

    def on(self, models: Models) -> "_Shape":
        if models.device == self.models.device:
            return self
        betas, offsets = self.betas.to(models.device), self.offsets.to(models.device)
        clothes = Clothes(*(rows.to(models.device) for rows in vars(self.clothes).values()))
        shaped = models.of_one_person(betas, offsets)
        return replace(self, betas=betas, offsets=offsets, clothes=clothes, models=shaped)


def _find_shape(scans: Sequence[Scan], models: Models, options: Options, rng: np.random.Generator) -> _Shape:
    """The mean of a few confident frames, more for a longer sequence; or else the least doubtful frame."""
    tried, sure = [], []
    for index in dict.fromkeys(int(share * len(scans)) for share in TRACKING.shape_frames):
        with _naming_frame(index):
            tried.append(find_person(scans[index], models, replace(options, fingers=False), rng).best_only())
        sure = [one for one in tried if one.seen_confidence > TRACKING.least_confidence]
        if len(sure) > len(scans) // TRACKING.frames_per_shape_frame:
            break
    chosen = sure or [max(tried, key=lambda one: one.seen_confidence)]
    chosen = undress(chosen, models, priors_for([one.prediction for one in chosen], models, options))
    chosen = add_offsets(chosen, EFFORTS[options.quality].detail_points)

    betas = torch.cat([one.fits.betas for one in chosen]).mean(0)
    offsets = torch.cat([one.offsets for one in chosen if one.offsets is not None]).mean(0)
    worn = [(one.clothes.offsets, one.clothes.girth_spreads_m) for one in chosen if one.clothes]
    clothes = Clothes(*(torch.stack(rows).mean(0) for rows in zip(*worn, strict=True)))
    scale = float(np.mean([one.prediction.candidate.size * float(one.fits.scale) for one in chosen]))
    shaped = models.of_one_person(betas, offsets)
    evidence = measure_evidence(
        chosen[0].fits, shaped.fine, chosen[0].prediction.target.leading(COARSE_POINTS)
    )
    return _Shape(betas, offsets, clothes, scale, float(evidence.explained), shaped)


def _fit_pose(
    prediction: Prediction, shape: _Shape, schedule: GaussNewton, previous_angles: Tensor | None = None
) -> FittedPerson:
    models, anchors = shape.models, prediction.hypotheses.anchors
    fits = models.first_fit(anchors.places)
    scale = torch.full_like(fits.scale, shape.scale / prediction.candidate.size)
    fits = replace(fits, betas=shape.betas.expand(len(fits), -1), scale=scale)
    batch = FitBatch.of([prediction], Priors(models.prior, scale[:1], previous_angles=previous_angles))
    (person,) = score_fits(
        schedule.starting_from(fits.centred_on(anchors.places, anchors.body), batch, models), models
    )
    return replace(person, offsets=shape.offsets[None], clothes=shape.clothes)


def _explained(person: FittedPerson) -> float:
    return float(person.scores.evidence.explained)


@dataclass
class _Tracker:
    """What passes from frame to frame. A frame that fails leaves it as it was, to be tried on the CPU."""

    scans: Sequence[Scan]
    options: Options
    rng: np.random.Generator
    shape: _Shape | None = None
    previous: tuple[Registration, Float[Tensor, "1 joints 3"]] | None = None

    def _find(self, scan: Scan, shape: _Shape, models: Models) -> FittedPerson:
        options, tried = self.options, []
        if self.previous is not None:
            registration, angles = self.previous
            count = EFFORTS[options.quality].points(fingers=True) if options.fingers else TRACKING.points
            candidate = isolate(scan, count, self.rng, models.device).largest
            candidate = replace(candidate, rough=RoughPose.of(registration.best.joint_frames))
            (prediction,) = predict([candidate], models, TRACKING.sampling)
            tried.append(_fit_pose(prediction, shape, TRACKING.schedule, angles.to(models.device)))
        if not tried or _explained(tried[0]) < shape.explained - TRACKING.lost:
            fresh = find_person(scan, models, replace(options, unit=None, height_m=None), self.rng)
            tried.append(_fit_pose(fresh.prediction, shape, TRACKING.afresh))
        return max(tried, key=_explained)

    @torch.no_grad()
    def register(self, index: int, device: str) -> Registration:
        options = self.options = replace(self.options, device=device)
        models, output, started = models_for(options), OutputBody.of(options), time.perf_counter()
        shape = self.shape = (self.shape or _find_shape(self.scans, models, options, self.rng)).on(models)
        scan, earlier = self.scans[index], self.previous[0] if self.previous else None
        with _naming_frame(index):
            person = self._find(scan, shape, models)
        result = output.transfer(add_fingers(person) if output.has_fingers else person, models, earlier)
        if options.skin:
            result = replace(result, binding=bind_scan(scan, result.best, output.body))
        self.previous = result, person.fits.angles
        return replace(result, seconds=time.perf_counter() - started)


def track(scans: Sequence[Scan], options: Options = Options()) -> Iterator[Registration]:
    """One registration after another, so that `scans` can read each file as it is needed."""
    if not scans:
        raise OdinError("A sequence needs at least one scan.")
    tracker = _Tracker(scans, options, np.random.default_rng(options.seed))
    for index in range(len(scans)):
        yield with_cpu_fallback(tracker.options.device, partial(tracker.register, index))


def register_sequence(
    scans: Sequence[Scan], options: Options = Options(), report: Progress = silent
) -> list[Registration]:
    """Register scans of one person, in order and in one unit. All share their betas, offsets and scale."""
    registrations: list[Registration] = []
    report("Finding the person's shape", 0.0)
    for registration in track(scans, options):
        registrations.append(registration)
        report(f"Tracked {len(registrations)} of {len(scans)} scans", len(registrations) / len(scans))
    return registrations
