"""Registration from end to end. `_run_method` is the whole of it."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import torch
from jaxtyping import Float

from odin_engine.body.model import BodyModel
from odin_engine.device import with_cpu_fallback
from odin_engine.pipeline.own_models import OutputBody, models_for
from odin_engine.pipeline.people import Company
from odin_engine.pipeline.stored import Stored, company_of
from odin_engine.progress import Progress, silent, within
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.detail import add_fingers, add_offsets
from odin_engine.registration.fit.schedule import fit_bodies
from odin_engine.registration.fit.scoring import score_fits
from odin_engine.registration.fit.undress import undress
from odin_engine.registration.isolate.candidates import Isolated, isolate
from odin_engine.registration.isolate.denoise import denoise
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.predict.prediction import predict
from odin_engine.registration.search import search_further
from odin_engine.registration.units import priors_for
from odin_engine.scan import Scan
from odin_engine.schema.binding import Marks
from odin_engine.schema.options import Options, Pin
from odin_engine.schema.results import Registration


@dataclass(frozen=True)
class _Given:
    """What the user says of a scan. A batch of several scans has none of it."""

    rough: RoughPose | None = None
    marks: Marks = Marks()
    company: Company = field(default_factory=Company)


@torch.no_grad()
def _run_method(
    scans: Sequence[Scan], options: Options, report: Progress, given: _Given
) -> list[Registration]:
    report("Loading the engine", 0.0)
    models, output, effort = models_for(options), OutputBody.of(options), EFFORTS[options.quality]
    started = time.perf_counter()

    report("Isolating the figure", 0.03)
    isolated = _isolate_each(scans, options, models.device, given)
    candidates = [denoise(one.largest) for one in isolated]

    report("Diffusing the body's points", 0.13)
    predictions = predict(candidates, models, effort.sampling)

    report("Fitting pose and shape", 0.39)
    fits = fit_bodies(predictions, models, effort.refinement, priors_for(predictions, models, options))
    groups = [
        search_further(*each, models, options, within(report, 0.55, 0.6))
        for each in zip(isolated, score_fits(fits, models), strict=True)
    ]
    people = [person for group in groups for person in group]

    report("Finding the body under the clothes", 0.6)
    people = undress(people, models, priors_for([person.prediction for person in people], models, options))
    if output.has_fingers:
        report("Fitting the fingers", 0.65)
        people = [add_fingers(person) for person in people]
    report("Fitting the surface", 0.75)
    people = add_offsets(people, effort.detail_points)
    transferred = (output.transfer(person, models) for person in people)
    results = [[*islice(transferred, len(group))] for group in groups]

    if options.skin:
        report("Skinning the scan", 0.85)
        results = [_bound(*each, output.body, given) for each in zip(scans, results, strict=True)]
    report("Done", 1.0)
    seconds = (time.perf_counter() - started) / len(scans)
    timed = ([replace(one, seconds=seconds) for one in group] for group in results)
    return [replace(first, others=tuple(others)) for first, *others in timed]


def _bound(scan: Scan, people: list[Registration], body: BodyModel, given: _Given) -> list[Registration]:
    bindings = given.company.bind(scan, [(one.best, body) for one in people], given.marks)
    return [replace(one, binding=binding) for one, binding in zip(people, bindings, strict=True)]


def _isolate_each(
    scans: Sequence[Scan], options: Options, device: torch.device, given: _Given
) -> list[Isolated]:
    count = EFFORTS[options.quality].points(options.fingers)

    def job(scan: Scan) -> Isolated:
        hidden = given.company.hidden(scan, given.marks)
        return isolate(scan, count, np.random.default_rng(options.seed), device, given.rough, hidden)

    # Isolating is the work of numpy and scipy, which a GPU would otherwise wait for scan by scan.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list((pool.map if len(scans) > 1 else map)(job, scans))


def _run(scans: Sequence[Scan], options: Options, report: Progress, given: _Given) -> list[Registration]:
    return with_cpu_fallback(
        options.device, lambda name: _run_method(scans, replace(options, device=name), report, given)
    )


def register_together(scans: Sequence[Scan], options: Options) -> list[Registration]:
    """As one batch, whose time they share equally."""
    return _run(scans, options, silent, _Given())


def register(
    scan: Scan, options: Options = Options(), report: Progress = silent, *, marks: Marks = Marks()
) -> Registration:
    """Fit the body to each person in a scan, in any pose, orientation, unit and place."""
    return refine(scan, None, options, report, marks=marks)


def refine(
    scan: Scan,
    joint_frames: Float[np.ndarray, "joints 4 4"] | None,
    options: Options = Options(),
    report: Progress = silent,
    *,
    marks: Marks = Marks(),
    pins: Sequence[Pin] = (),
    others: Sequence[Stored] = (),
    keeps_scenery: bool = True,
) -> Registration:
    """As `register` for one person, from joint-to-scan transforms of at least SMPL's first 22 joints.

    `others` are the stored fits of the scan's other people, whose points are left to them.
    """
    marks.check(len(scan.points))
    given = _Given(marks=marks)
    if joint_frames is not None:
        on_cpu = replace(options, device="cpu")
        rough = RoughPose.of(joint_frames, OutputBody.of(on_cpu).on_built_in(pins) if pins else ())
        given = _Given(
            rough, marks, company_of(others, keeps_scenery, on_cpu).apart_from(rough.frames[:, :3, 3])
        )
    return _run([scan], options, report, given)[0]
