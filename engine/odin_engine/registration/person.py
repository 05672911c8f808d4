"""Finding the person in a figure: the hypotheses that diffusion gives, and what to fit them to."""

from collections.abc import Sequence
from dataclasses import dataclass

from odin_engine.fitting.fingers import NOISIEST
from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.figure import FEWEST_POINTS, Figure
from odin_engine.registration.guesses import Guesses, guess
from odin_engine.registration.hypotheses import Hypotheses, group_samples
from odin_engine.registration.models import Models
from odin_engine.registration.subject import Subject
from odin_engine.registration.target import make_target
from odin_engine.schema.options import Effort

CLUTTERED = 0.3
CLEAR_OF_BODY = 0.25


@dataclass(frozen=True)
class Person:
    figure: Figure
    target: Target
    noise: float
    hypotheses: Hypotheses

    @classmethod
    def of(cls, guesses: Guesses, models: Models, effort: Effort) -> "Person":
        figure, parents = guesses.figure, models.body.parents
        hypotheses = group_samples(guesses.ordered, models.ordered, effort.hypotheses)
        joints = hypotheses.anchors.places[0, -len(parents) :]
        target, noise = make_target(figure, (1 - guesses.clutter).clamp_min(0.05), joints, parents)
        return cls(figure, target, max(noise, NOISIEST * figure.was_noisy), hypotheses)


def uncluttered(guesses: Guesses) -> Figure | None:
    """The figure less the clutter that stands clear of the body, if there is much."""
    figure, clutter = guesses.figure, guesses.clutter > 0.5
    if clutter.float().mean() <= CLUTTERED:
        return None
    apart = Neighbours(guesses.ordered.flatten(0, 1)).query(figure.points, 3)[0][:, -1] > CLEAR_OF_BODY
    kept = ~(clutter & apart)
    return figure.only(kept) if FEWEST_POINTS <= kept.sum() < (1 - CLUTTERED / 2) * len(kept) else None


def find_people(
    subjects: Sequence[Subject], figures: Sequence[Figure], models: Models, effort: Effort
) -> list[Person]:
    guesses = dict(enumerate(guess(subjects, figures, models, effort)))
    # A plinth or a chair takes patches from the person, so the network looks again without it.
    if again := {index: figure for index, one in guesses.items() if (figure := uncluttered(one))}:
        second = guess([subjects[index] for index in again], [*again.values()], models, effort)
        guesses.update(zip(again, second, strict=True))
    return [Person.of(one, models, effort) for one in guesses.values()]
