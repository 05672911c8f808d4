"""Which fits are worth showing, and how sure each is."""

from dataclasses import dataclass, replace

from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.rows import as_index, runs_of
from odin_engine.registration.fit.confidence import Scores
from odin_engine.registration.fit.evidence import measure_evidence
from odin_engine.registration.fit.schedule import RankedFits
from odin_engine.registration.models import Models
from odin_engine.registration.predict.hypotheses import GROUPING, part_distances
from odin_engine.registration.predict.prediction import Prediction

MOST_SHOWN = 4
"""Hypotheses. A user looks through no more."""


@dataclass(frozen=True)
class Clothes:
    """What the tightness network found over the skin, hair and shoes included, in the body's own metres."""

    offsets: Float[Tensor, "fits verts 3"]
    """The part of the body's offsets that is not skin."""
    girth_spreads_m: Float[Tensor, "fits 24"]
    """The error to expect in a girth of the bare body, around the skin of each of SMPL's joints."""

    def __getitem__(self, fits: Tensor | slice) -> "Clothes":
        return Clothes(self.offsets[fits], self.girth_spreads_m[fits])


@dataclass(frozen=True)
class FittedPerson:
    prediction: Prediction
    body: BodyModel
    fits: Fit
    """The best first."""
    scores: Scores
    offsets: Float[Tensor, "fits verts 3"] | None = None
    """None until the detail is fitted."""
    clothes: Clothes | None = None
    """None while `fits` are of the person's outside."""

    @property
    def seen_confidence(self) -> float:
        return float(self.scores.seen_confidence()[0])

    def best_only(self) -> "FittedPerson":
        offsets = None if self.offsets is None else self.offsets[:1]
        clothes = self.clothes and self.clothes[:1]
        return replace(self, fits=self.fits[:1], scores=self.scores[:1], offsets=offsets, clothes=clothes)


def _distinct(fits: Fit, rows: list[int], body: BodyModel) -> list[int]:
    """The rows that differ from all before them."""
    if len(rows) == 1:
        return rows
    same = part_distances(fits[as_index(rows)].posed(body).vertices, body).amax(-1) < GROUPING.same_part_m
    repeats = same.tril(-1).any(1).tolist()
    return [row for row, repeat in zip(rows, repeats, strict=True) if not repeat][:MOST_SHOWN]


def score_fits(ranked: RankedFits, models: Models) -> list[FittedPerson]:
    """For each prediction, the best fit, then those that differ and explain the scan about as well."""
    batch = ranked.batch
    shown = [_distinct(ranked.fits, rows, models.ordered) for rows in ranked.contenders]
    rows = as_index([row for own in shown for row in own])
    fits = ranked.fits[rows]
    evidence = measure_evidence(fits, models.fine, batch.coarse_target[rows])
    scores = Scores.of(evidence, batch.hypotheses.agreement[rows])
    return [
        FittedPerson(prediction, models.body, fits[own], scores[own])
        for prediction, own in zip(batch.predictions, runs_of([*map(len, shown)]), strict=True)
    ]
