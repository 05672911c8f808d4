"""Registration from end to end."""

import time

import numpy as np
import torch
from jaxtyping import Float

from odin_engine.progress import Progress, silent, within
from odin_engine.registration.cleaning import denoised
from odin_engine.registration.figure import isolate_figure
from odin_engine.registration.finish import finish, points_needed
from odin_engine.registration.models import models_for
from odin_engine.registration.options import EFFORTS, Options
from odin_engine.registration.person import find_person
from odin_engine.registration.result import Registration
from odin_engine.registration.rough_pose import RoughPose
from odin_engine.registration.search import search
from odin_engine.registration.size import known_from
from odin_engine.registration.surface import Surface
from odin_engine.scan import Scan

DEFAULTS = Options()


def register(scan: Scan, options: Options = DEFAULTS, report: Progress = silent) -> Registration:
    """Fit the body to a scan of one person, in any pose, orientation, unit and place."""
    return refine(scan, None, options, report)


@torch.no_grad()
def refine(
    scan: Scan,
    joint_frames: Float[np.ndarray, "joints 4 4"] | None,
    options: Options = DEFAULTS,
    report: Progress = silent,
) -> Registration:
    """As `register`, from a rough pose: joint-to-scan transforms of at least SMPL's first 22 joints."""
    report("Loading the engine", 0.0)
    models, effort = models_for(options), EFFORTS[options.quality]
    started, rng = time.perf_counter(), np.random.default_rng(options.seed)

    report("Isolating the figure", 0.05)
    rough = None if joint_frames is None else RoughPose.of(joint_frames, models.body)
    surface = Surface.of(scan) if rough is None else rough.around(Surface.of(scan))
    figure = denoised(isolate_figure(surface, points_needed(options), rng, models.device))

    report("Diffusing the body's points", 0.15)
    person = find_person(figure, models, effort, rng, rough)

    report("Fitting pose and shape", 0.4)
    known = known_from(options, person.figure.size, models)
    fits, signs = search(person.hypotheses, person.target, models, effort, known)
    return finish(scan, person, fits, signs, models, options, started, within(report, 0.65, 1))
