"""From scans to fitted bodies: the steps that registration, sequences and calibration share."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.progress import Progress, silent
from odin_engine.registration.confidence import Signs
from odin_engine.registration.figure import Figure
from odin_engine.registration.models import Models
from odin_engine.registration.person import Person, find_people
from odin_engine.registration.search import search
from odin_engine.registration.size import check_size, known_from
from odin_engine.registration.subject import Subject
from odin_engine.schema.options import Options

DOUBTFUL = 0.5
LEAST_COVERED_ELSEWHERE = 0.3
"""About one side of a person. A stray leg fits well too, and must not displace the rest of its owner."""


@dataclass(frozen=True)
class Found:
    person: Person
    body: BodyModel
    fits: Fit
    """The best first."""
    signs: Signs

    @property
    def confidence(self) -> float:
        return float(self.signs.confidence()[0])


def fit_figures(
    subjects: Sequence[Subject], figures: Sequence[Figure], models: Models, options: Options, report: Progress
) -> list[Found]:
    report("Diffusing the body's points", 0.2)
    people = find_people(subjects, figures, models, options.effort)
    report("Fitting pose and shape", 0.6)
    known = known_from(options, [person.figure.size for person in people], models)
    return [
        Found(person, models.body, fits, signs)
        for person, (fits, signs) in zip(people, search(people, models, options.effort, known), strict=True)
    ]


def found_elsewhere(
    subject: Subject, others: Iterator[Figure], models: Models, options: Options, report: Progress
) -> Found | None:
    """The first of the scan's other objects that is plainly a person."""
    for figure in others:
        report("Trying another object", 1.0)
        (found,) = fit_figures([subject], [figure], models, options, silent)
        if found.confidence >= DOUBTFUL and found.signs.covered[0] >= LEAST_COVERED_ELSEWHERE:
            return found
    return None


def locate(subjects: Sequence[Subject], models: Models, options: Options, report: Progress) -> list[Found]:
    report("Isolating the figure", 0.05)

    def isolate(subject: Subject) -> tuple[Figure, Iterator[Figure]]:
        figures = subject.figures(options.points_needed, models.device)
        return next(figures), figures

    # Isolating is the work of numpy and scipy, which a GPU would otherwise wait for scan by scan.
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        largest, others = zip(*(pool.map if len(subjects) > 1 else map)(isolate, subjects), strict=True)
    found = fit_figures(subjects, largest, models, options, report)
    for index, subject in enumerate(subjects):
        if subject.rough is None and found[index].confidence < DOUBTFUL:
            found[index] = found_elsewhere(subject, others[index], models, options, report) or found[index]
        check_size(options, found[index].person.figure.size, models)
    return found
