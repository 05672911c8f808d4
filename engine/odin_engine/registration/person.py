"""Finding the person in a scan: the figure, and the hypotheses that diffusion gives for it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from odin_engine.fitting.fingers import NOISIEST
from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.figure import FEWEST_POINTS, Figure
from odin_engine.registration.guesses import Guesses, sample_ordered_points
from odin_engine.registration.hypotheses import Hypotheses, group_samples, standard_size
from odin_engine.registration.models import Models
from odin_engine.registration.options import Effort
from odin_engine.registration.rough_pose import RoughPose
from odin_engine.registration.target import make_target

CLUTTERED = 0.3
CLEAR_OF_BODY = 0.25


@dataclass(frozen=True)
class Person:
    figure: Figure
    target: Target
    noise: float
    hypotheses: Hypotheses


def guess(
    figure: Figure, models: Models, effort: Effort, rng: np.random.Generator, rough: RoughPose | None
) -> tuple[Figure, Guesses]:
    """Both in a frame where the person is of the standard size."""
    start = None if rough is None else rough.ordered_points(figure, models.ordered)
    guesses = sample_ordered_points(figure.points, models.network, effort, rng, start)
    if start is not None and effort.hypotheses > 1:
        # The user's own pose competes too, in case the network overrules what they corrected.
        guesses = replace(guesses, ordered=torch.cat([guesses.ordered, start[None]]))
    factor = 1 / standard_size(guesses.ordered, models.body)
    return figure.resized(factor), guesses.resized(factor)


def find_person(
    figure: Figure, models: Models, effort: Effort, rng: np.random.Generator, rough: RoughPose | None
) -> Person:
    figure, guesses = guess(figure, models, effort, rng, rough)
    clutter = guesses.clutter_at(figure.points)
    if (clutter > 0.5).float().mean() > CLUTTERED:
        # A plinth or a chair takes patches from the person, so the network looks again without it.
        apart = Neighbours(guesses.ordered.flatten(0, 1)).query(figure.points, 3)[0][:, -1] > CLEAR_OF_BODY
        kept = ~((clutter > 0.5) & apart)
        if FEWEST_POINTS <= kept.sum() < (1 - CLUTTERED / 2) * len(kept):
            figure, guesses = guess(figure.only(kept), models, effort, rng, rough)
            clutter = guesses.clutter_at(figure.points)
    hypotheses = group_samples(guesses.ordered, models.ordered, effort.hypotheses)
    joints = hypotheses.anchors.places[0, -len(models.body.parents) :]
    target, noise = make_target(figure, (1 - clutter).clamp_min(0.05), joints, models.body.parents)
    return Person(figure, target, max(noise, NOISIEST * figure.was_noisy), hypotheses)
