"""What is added to a fitted body: fingers and surface detail."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from odin_engine.body.asset import load_body
from odin_engine.fitting.fingers import fit_fingers, relaxed_fingers
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.offsets import ROUNDS, fit_offsets
from odin_engine.fitting.rows import per_row
from odin_engine.registration.fit.scoring import FittedPerson


def add_fingers(person: FittedPerson) -> FittedPerson:
    """Fitted for the best hypothesis, and relaxed for the others."""
    body, prediction = load_body(hands=True, device=person.body.template.device), person.prediction
    best = fit_fingers(
        person.fits[:1], body, prediction.target, prediction.noise_m, prediction.candidate.pins()
    )
    return replace(person, body=body, fits=Fit.stack([best, relaxed_fingers(person.fits, body)[1:]]))


def add_offsets(people: Sequence[FittedPerson], points: int) -> list[FittedPerson]:
    """Only each person's best hypothesis is given the finer rounds."""
    body, best = people[0].body, Fit.stack([one.fits[:1] for one in people])
    target = Target.stack([one.prediction.target for one in people], points)
    noise_m = per_row([one.prediction.noise_m for one in people], best.scale)
    starts = [
        one.clothes.offsets if one.clothes else body.template.new_zeros(len(one.fits), *body.template.shape)
        for one in people
    ]
    offsets = list(
        fit_offsets(best, body, target, noise_m, start=torch.stack([own[0] for own in starts])).split(1)
    )
    if owners := [owner for owner, one in enumerate(people) for _ in range(len(one.fits) - 1)]:
        others = Fit.stack([one.fits[1:] for one in people])
        rough = fit_offsets(
            others, body, target[owners], noise_m[owners], ROUNDS[:1], torch.cat([own[1:] for own in starts])
        )
        offsets = [
            *map(torch.cat, zip(offsets, rough.split([len(one.fits) - 1 for one in people]), strict=True))
        ]
    pins = [person.prediction.candidate.pins() for person in people]
    return [
        replace(person, offsets=held.holding(own, body) if held else own)
        for person, own, held in zip(people, offsets, pins, strict=True)
    ]
