"""Registration from end to end. `_run_method` is the whole of it."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float

from odin_engine.device import with_cpu_fallback
from odin_engine.pipeline.own_models import OutputBody, models_for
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
from odin_engine.rigging.bind import bind_scan
from odin_engine.scan import Scan
from odin_engine.schema.binding import Marks
from odin_engine.schema.options import Options
from odin_engine.schema.results import Registration


@torch.no_grad()
def _run_method(
    scans: Sequence[Scan], options: Options, report: Progress, rough: RoughPose | None, marks: Marks
) -> list[Registration]:
    report("Loading the engine", 0.0)
    models, output, effort = models_for(options), OutputBody.of(options), EFFORTS[options.quality]
    started = time.perf_counter()

    report("Isolating the figure", 0.03)
    isolated = _isolate_each(scans, options, models.device, rough)
    candidates = [denoise(one.largest) for one in isolated]

    report("Diffusing the body's points", 0.13)
    predictions = predict(candidates, models, effort.sampling)

    report("Fitting pose and shape", 0.39)
    fits = fit_bodies(predictions, models, effort.refinement, priors_for(predictions, models, options))
    people = score_fits(fits, models)
    people = [
        search_further(*each, models, options, within(report, 0.55, 0.6))
        for each in zip(isolated, people, strict=True)
    ]

    report("Finding the body under the clothes", 0.6)
    people = undress(people, models, priors_for([person.prediction for person in people], models, options))
    if output.has_fingers:
        report("Fitting the fingers", 0.65)
        people = [add_fingers(person) for person in people]
    report("Fitting the surface", 0.75)
    people = add_offsets(people, effort.detail_points)
    results = [output.transfer(person, models) for person in people]

    if options.skin:
        report("Skinning the scan", 0.85)
        results = [
            replace(result, binding=bind_scan(scan, result.best, output.body, marks))
            for scan, result in zip(scans, results, strict=True)
        ]
    report("Done", 1.0)
    return [replace(result, seconds=(time.perf_counter() - started) / len(scans)) for result in results]


def _isolate_each(
    scans: Sequence[Scan], options: Options, device: torch.device, rough: RoughPose | None
) -> list[Isolated]:
    count = EFFORTS[options.quality].points(options.fingers)

    def job(scan: Scan) -> Isolated:
        return isolate(scan, count, np.random.default_rng(options.seed), device, rough)

    # Isolating is the work of numpy and scipy, which a GPU would otherwise wait for scan by scan.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list((pool.map if len(scans) > 1 else map)(job, scans))


def register_together(
    scans: Sequence[Scan],
    options: Options,
    report: Progress = silent,
    rough: RoughPose | None = None,
    marks: Marks = Marks(),
) -> list[Registration]:
    """As one batch, whose time they share equally."""
    for scan in scans:
        marks.check(len(scan.points))
    return with_cpu_fallback(
        options.device, lambda name: _run_method(scans, replace(options, device=name), report, rough, marks)
    )


def register(
    scan: Scan, options: Options = Options(), report: Progress = silent, *, marks: Marks = Marks()
) -> Registration:
    """Fit the body to a scan of one person, in any pose, orientation, unit and place."""
    return refine(scan, None, options, report, marks=marks)


def refine(
    scan: Scan,
    joint_frames: Float[np.ndarray, "joints 4 4"] | None,
    options: Options = Options(),
    report: Progress = silent,
    *,
    marks: Marks = Marks(),
) -> Registration:
    """As `register`, from a rough pose: joint-to-scan transforms of at least SMPL's first 22 joints."""
    rough = None if joint_frames is None else RoughPose.of(joint_frames)
    return register_together([scan], options, report, rough, marks)[0]
