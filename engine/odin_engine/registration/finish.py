"""From fitted bodies to a Registration: fingers, surface detail and skinning."""

import time
from dataclasses import replace

from torch import Tensor

from odin_engine.body.asset import load_body
from odin_engine.fitting.fingers import fit_fingers, relaxed_fingers
from odin_engine.fitting.fit import Fit, stacked
from odin_engine.fitting.offsets import ROUNDS, fit_offsets
from odin_engine.progress import Progress
from odin_engine.registration.confidence import Signs
from odin_engine.registration.linked import Fitted, restated, unit_of
from odin_engine.registration.models import Models
from odin_engine.registration.options import EFFORTS, Options
from odin_engine.registration.person import Person
from odin_engine.registration.report import to_hypothesis
from odin_engine.registration.result import Registration
from odin_engine.rigging.bind import bind_scan
from odin_engine.scan import Scan

POINTS_FOR_FINGERS = 40_000


def points_needed(options: Options) -> int:
    return max(EFFORTS[options.quality].detail_points, POINTS_FOR_FINGERS * options.fingers)


def finish(
    scan: Scan,
    person: Person,
    fits: Fit,
    signs: Signs,
    models: Models,
    options: Options,
    started: float,
    report: Progress,
    offsets: Tensor | None = None,
    earlier: Registration | None = None,
) -> Registration:
    """In a sequence, `offsets` are the person's and `earlier` is the frame before, whose shape is kept."""
    body, unit = models.body, unit_of(fits, person, models, options, earlier)
    if unit:
        options = replace(options, unit=unit)
    if options.fingers and (models.link is None or models.link.takes_fingers):
        report("Fitting the fingers", 0.0)
        body = load_body(hands=True, device=models.device)
        best = fit_fingers(fits[:1], body, person.target, person.noise)
        fits = stacked([best, relaxed_fingers(fits, body)[1:]])

    report("Fitting the surface", 0.3)
    target, hypotheses = person.target.only(slice(EFFORTS[options.quality].detail_points)), []
    for rank, confidences in enumerate(zip(signs.confidence(), signs.part_confidence(), strict=True)):
        fit, rounds = fits[[rank]], ROUNDS if rank == 0 else ROUNDS[:1]
        detail = fit_offsets(fit, body, target, person.noise, rounds) if offsets is None else offsets
        shown = restated(Fitted(body, fit, detail), person, models, options, earlier)
        hypotheses.append(
            to_hypothesis(shown.fit, shown.offsets, shown.body, person.figure, target, confidences)
        )

    body = shown.body
    binding = None
    if options.skin:
        report("Skinning the scan", 0.6)
        binding = bind_scan(scan, hypotheses[0], body, person.figure)
    report("Done", 1.0)
    seconds, faces = time.perf_counter() - started, body.faces.cpu().numpy()
    return Registration(
        body.name, body.digest, body.joint_names, faces, tuple(hypotheses), binding, seconds, unit
    )
