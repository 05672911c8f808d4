"""Registration from end to end."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float

from odin_engine.device import with_cpu_fallback
from odin_engine.progress import Progress, silent, within
from odin_engine.registration.finish import surface_details, with_fingers, with_skin
from odin_engine.registration.locate import locate
from odin_engine.registration.models import models_for
from odin_engine.registration.report import to_registration
from odin_engine.registration.rough_pose import RoughPose
from odin_engine.registration.subject import Subject
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.schema.results import Registration

DEFAULTS = Options()


def register(scan: Scan, options: Options = DEFAULTS, report: Progress = silent) -> Registration:
    """Fit the body to a scan of one person, in any pose, orientation, unit and place."""
    return refine(scan, None, options, report)


def refine(
    scan: Scan,
    joint_frames: Float[np.ndarray, "joints 4 4"] | None,
    options: Options = DEFAULTS,
    report: Progress = silent,
) -> Registration:
    """As `register`, from a rough pose: joint-to-scan transforms of at least SMPL's first 22 joints."""
    rough = None if joint_frames is None else RoughPose.of(joint_frames)
    return register_together([scan], options, report, rough)[0]


def register_together(
    scans: Sequence[Scan], options: Options, report: Progress = silent, rough: RoughPose | None = None
) -> list[Registration]:
    """As one batch, whose time they share equally."""
    return with_cpu_fallback(
        options.device, lambda device: run_stages(scans, replace(options, device=device), report, rough)
    )


@torch.no_grad()
def run_stages(
    scans: Sequence[Scan], options: Options, report: Progress, rough: RoughPose | None
) -> list[Registration]:
    report("Loading the engine", 0.0)
    models, started = models_for(options), time.perf_counter()
    subjects = [Subject(scan, np.random.default_rng(options.seed), rough) for scan in scans]
    found = locate(subjects, models, options, within(report, 0, 0.65))
    if options.fingers:
        report("Fitting the fingers", 0.65)
        found = [with_fingers(one, models) for one in found]
    report("Fitting the surface", 0.75)
    results = [
        to_registration(one, offsets, models, options)
        for one, offsets in zip(found, surface_details(found, options.effort), strict=True)
    ]
    if options.skin:
        report("Skinning the scan", 0.85)
        results = [with_skin(*each, models) for each in zip(results, scans, found, strict=True)]
    report("Done", 1.0)
    return [replace(result, seconds=(time.perf_counter() - started) / len(scans)) for result in results]
