"""The one shape that all the frames of a sequence share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.fitting.probes import Skin
from odin_engine.progress import silent
from odin_engine.registration.evidence import weigh
from odin_engine.registration.finish import surface_details
from odin_engine.registration.locate import locate
from odin_engine.registration.models import Models
from odin_engine.registration.search import COARSE_POINTS
from odin_engine.registration.subject import Subject
from odin_engine.scan import Scan
from odin_engine.schema.options import Options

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

    @classmethod
    def of(cls, betas: Tensor, offsets: Tensor, size: float, explained: float, models: Models) -> "Performer":
        betas, offsets = betas.to(models.device), offsets.to(models.device)
        coarse, fine = (skin.of_one_person(betas, offsets) for skin in (models.coarse, models.fine))
        return cls(betas, offsets, size, explained, coarse, fine)

    def on(self, models: Models) -> "Performer":
        if self.betas.device == models.body.template.device:
            return self
        return Performer.of(self.betas, self.offsets, self.size, self.explained, models)


@contextmanager
def naming_frame(index: int) -> Iterator[None]:
    try:
        yield
    except OdinError as error:
        raise OdinError(f"Scan {index + 1} of the sequence: {error}") from error


def meet(scans: Sequence[Scan], models: Models, options: Options, rng: np.random.Generator) -> Performer:
    """The mean of a few confident frames, more for a longer sequence; or else the least doubtful frame."""
    tried, sure = [], []
    for index in dict.fromkeys(int(share * len(scans)) for share in TRIED_AT):
        subject = Subject(scans[index], rng)
        with naming_frame(index):
            tried += locate([subject], models, replace(options, fingers=False), silent)
        sure = [one for one in tried if one.confidence > CONFIDENT]
        if len(sure) > len(scans) // FRAMES_PER_SHAPE:
            break
    chosen = [replace(one, fits=one.fits[:1]) for one in sure or [max(tried, key=lambda one: one.confidence)]]

    betas = torch.cat([one.fits.betas for one in chosen]).mean(0)
    offsets = torch.cat(surface_details(chosen, options.effort)).mean(0)
    size = float(np.mean([one.person.figure.size * float(one.fits.scale) for one in chosen]))
    performer = Performer.of(betas, offsets, size, 0, models)
    evidence = weigh(chosen[0].fits, performer.fine, chosen[0].person.target.only(slice(COARSE_POINTS)))
    return replace(performer, explained=float(evidence.explained))
