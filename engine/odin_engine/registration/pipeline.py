"""Registration from end to end."""

import time

import numpy as np
import torch
from jaxtyping import Float

from odin_engine.body.asset import load_body
from odin_engine.fitting.fingers import fit_fingers, relaxed_fingers
from odin_engine.fitting.fit import stacked
from odin_engine.fitting.offsets import ROUNDS, fit_offsets
from odin_engine.progress import Progress, silent
from odin_engine.registration.figure import isolate_figure
from odin_engine.registration.models import models_for
from odin_engine.registration.options import EFFORTS, Options
from odin_engine.registration.person import find_person
from odin_engine.registration.report import to_hypothesis
from odin_engine.registration.result import Registration
from odin_engine.registration.rough_pose import RoughPose
from odin_engine.registration.search import known_size, search
from odin_engine.registration.surface import Surface
from odin_engine.rigging.bind import bind_scan
from odin_engine.scan import Scan

DEFAULTS = Options()
POINTS_FOR_FINGERS = 40_000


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
    body = load_body(hands=True, device=models.device) if options.fingers else models.body
    started, rng = time.perf_counter(), np.random.default_rng(options.seed)

    report("Isolating the figure", 0.05)
    rough = None if joint_frames is None else RoughPose.of(joint_frames, body)
    surface = Surface.of(scan) if rough is None else rough.around(Surface.of(scan))
    count = max(effort.detail_points, POINTS_FOR_FINGERS * options.fingers)
    figure = isolate_figure(surface, count, rng, models.device)

    report("Diffusing the body's points", 0.15)
    person = find_person(figure, models, effort, rng, rough)

    report("Fitting pose and shape", 0.4)
    known = known_size(options, person.figure.size, models)
    ranked = search(person.hypotheses, person.target, models, effort.fine_steps, known)
    fits = ranked.fits
    if options.fingers:
        report("Fitting the fingers", 0.65)
        fits = stacked(
            [fit_fingers(fits[:1], body, person.target, person.noise), relaxed_fingers(fits, body)[1:]]
        )

    report("Fitting the surface", 0.75)
    target, hypotheses = person.target.only(slice(effort.detail_points)), []
    for rank in range(len(fits)):
        fit = fits[[rank]]
        offsets = fit_offsets(fit, body, target, person.noise, ROUNDS if rank == 0 else ROUNDS[:1])
        confidences = ranked.confidence[rank], ranked.part_confidence[rank]
        hypotheses.append(to_hypothesis(fit, offsets, body, person.figure, target, confidences))

    binding = None
    if options.skin:
        report("Skinning the scan", 0.85)
        binding = bind_scan(scan, hypotheses[0], body, person.figure)
    report("Done", 1.0)
    seconds, faces = time.perf_counter() - started, body.faces.cpu().numpy()
    return Registration(body.name, body.digest, body.joint_names, faces, tuple(hypotheses), binding, seconds)
