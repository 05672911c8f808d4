"""The one shape that all the frames of a sequence share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.fitting.offsets import ROUNDS, fit_offsets
from odin_engine.fitting.probes import Skin
from odin_engine.registration.evidence import weigh
from odin_engine.registration.figure import Figure, isolate_figure
from odin_engine.registration.models import Models
from odin_engine.registration.options import EFFORTS, Options
from odin_engine.registration.person import find_person
from odin_engine.registration.search import COARSE_POINTS, search
from odin_engine.registration.size import known_from
from odin_engine.registration.surface import Surface
from odin_engine.scan import Scan

FRAMES_PER_SHAPE = 30
# As shares of the sequence: any first few of them are spread over it.
TRIED_AT = (0.5, 0.1, 0.9, 0.3, 0.7)
CONFIDENT = 0.8


@dataclass(frozen=True)
class Performer:
    betas: Float[Tensor, " betas"]
    offsets: Float[Tensor, "verts 3"]
    size: float
    """Scan units to a metre."""
    explained: float
    coarse: Skin
    fine: Skin


def isolate_frame(scan: Scan, index: int, count: int, rng: np.random.Generator, models: Models) -> Figure:
    try:
        return isolate_figure(Surface.of(scan), count, rng, models.device)
    except OdinError as error:
        raise OdinError(f"Scan {index + 1} of the sequence: {error}") from error


def meet(scans: Sequence[Scan], models: Models, options: Options, rng: np.random.Generator) -> Performer:
    """The mean of a few confident frames, more for a longer sequence; or else the least doubtful frame."""
    effort, tried, sure = EFFORTS[options.quality], [], []
    for index in dict.fromkeys(int(share * len(scans)) for share in TRIED_AT):
        figure = isolate_frame(scans[index], index, effort.detail_points, rng, models)
        person = find_person(figure, models, effort, rng, None)
        known = known_from(options, person.figure.size, models)
        fits, signs = search(person.hypotheses, person.target, models, effort, known)
        tried.append((float(signs.confidence()[0]), person, fits[:1]))
        sure = [one for one in tried if one[0] > CONFIDENT]
        if len(sure) > len(scans) // FRAMES_PER_SHAPE:
            break
    chosen = [(person, fit) for _, person, fit in sure or [max(tried, key=lambda one: one[0])]]

    betas = torch.cat([fit.betas for _, fit in chosen]).mean(0)
    details = [fit_offsets(fit, models.body, person.target, person.noise, ROUNDS) for person, fit in chosen]
    offsets = torch.stack(details).mean(0)
    size = float(np.mean([person.figure.size * float(fit.scale) for person, fit in chosen]))
    coarse, fine = (skin.of_one_person(betas, offsets) for skin in (models.coarse, models.fine))
    person, fit = chosen[0]
    explained = float(weigh(fit, fine, person.target.only(slice(COARSE_POINTS))).explained)
    return Performer(betas, offsets, size, explained, coarse, fine)
