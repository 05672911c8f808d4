"""Looking further when a scan's largest candidate is not its person."""

from dataclasses import dataclass

import numpy as np

from odin_engine.progress import Progress, silent
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.schedule import fit_bodies
from odin_engine.registration.fit.scoring import FittedPerson, score_fits
from odin_engine.registration.isolate.candidates import Candidate, Isolated, isolate
from odin_engine.registration.isolate.denoise import denoise
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.models import Models
from odin_engine.registration.predict.prediction import predict
from odin_engine.registration.units import check_unit, priors_for
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.schema.results import DOUBTFUL


@dataclass(frozen=True)
class SearchConfig:
    least_covered: float = 0.3
    """About one side of a person. A stray leg fits well too, and must not displace the rest of its owner."""


SEARCH = SearchConfig()


def _fit_candidate(candidate: Candidate, models: Models, options: Options) -> FittedPerson:
    effort = EFFORTS[options.quality]
    predictions = predict([denoise(candidate)], models, effort.sampling)
    ranked = fit_bodies(predictions, models, effort.refinement, priors_for(predictions, models, options))
    return score_fits(ranked, models)[0]


def _is_person(fitted: FittedPerson) -> bool:
    return fitted.confidence >= DOUBTFUL and float(fitted.scores.evidence.covered[0]) >= SEARCH.least_covered


def search_further(
    isolated: Isolated, first: FittedPerson, models: Models, options: Options, report: Progress
) -> FittedPerson:
    """`first`, unless it is doubtful and one of the scan's other objects is plainly a person."""
    person = first
    if isolated.largest.rough is None and first.confidence < DOUBTFUL:
        for candidate in isolated.objects():
            report("Trying another object", 1.0)
            if _is_person(other := _fit_candidate(candidate, models, options)):
                person = other
                break
    check_unit(person, models, options)
    return person


def find_person(
    scan: Scan, models: Models, options: Options, rng: np.random.Generator, rough: RoughPose | None = None
) -> FittedPerson:
    """The method's steps as far as scoring, for one scan: what sequences, links and calibration build on."""
    isolated = isolate(scan, EFFORTS[options.quality].points(options.fingers), rng, models.device, rough)
    return search_further(
        isolated, _fit_candidate(isolated.largest, models, options), models, options, silent
    )
