"""From hypotheses to fits: all of them roughly, then each candidate's best closely."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.body.angles import kind_of
from odin_engine.body.model import BodyModel
from odin_engine.fitting.chamfer import ChamferConfig, descend_chamfer
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.rows import as_index, per_row
from odin_engine.fitting.stage import Priors, Stage, fit_stage
from odin_engine.fitting.terms import Anchors
from odin_engine.geometry.neighbours import Neighbours, gather
from odin_engine.registration.fit.evidence import measure_evidence
from odin_engine.registration.models import Models
from odin_engine.registration.predict.hypotheses import Hypotheses
from odin_engine.registration.predict.prediction import Prediction

COARSE_POINTS, FINE_POINTS = 1200, 4096
"""About two of the scan's points for each probe."""

SETTLE = Stage(steps=2, anchor_weight=3.0, pose_weight=0.5)
"""Onto the network's points alone, since the first fit's angles were clamped to their limits."""
COARSE = Stage(
    steps=5, anchor_weight=1.5, surface_weight=2e6, reach_m=(0.12, 0.04), pose_weight=0.5, shape_weight=4.0
)
"""Its reach falls from a bad sample's error to the thickness of clothes."""
RESIZE = Stage(steps=5, anchor_weight=1.0, pose_weight=0.1)
"""Moves a known size from the scale into the betas, while the body stays where it is."""
RESIZE_SPREAD_M = 0.01
"""How far that may move it. The fine stage then brings it back."""
FINE = Stage(
    steps=5, anchor_weight=0.4, surface_weight=6e6, reach_m=(0.05, 0.025), pose_weight=0.25, shape_weight=18.0
)
"""The shape is held far tighter than people vary. Left free, it slides skin along the limbs to gain a
millimetre that the offsets would gain anyway."""
STANDING_FIRMNESS = 12.0
"""The network's points count so many times more in a foot that stands on clutter. The scan shows no sole
there, so nothing else keeps a heel out of its plinth."""


@dataclass(frozen=True)
class FitBatch:
    """The predictions that are fitted together. It has a row for each hypothesis of each."""

    predictions: Sequence[Prediction]
    owners: list[int]
    """Each row's prediction."""
    hypotheses: Hypotheses
    coarse_target: Target
    fine_target: Target
    """Like `priors`, it has a row for each prediction."""
    priors: Priors

    @classmethod
    def of(cls, predictions: Sequence[Prediction], priors: Priors) -> "FitBatch":
        owners = [owner for owner, one in enumerate(predictions) for _ in one.hypotheses.agreement]
        hypotheses = Hypotheses.stack([one.hypotheses for one in predictions])
        fine = Target.stack([one.target for one in predictions], FINE_POINTS)
        return cls(
            predictions, owners, hypotheses, fine.leading(COARSE_POINTS)[as_index(owners)], fine, priors
        )


@dataclass(frozen=True)
class RankedFits:
    batch: FitBatch
    fits: Fit
    contenders: list[list[int]]
    """For each prediction, the row of its best fit, and then of those about as good."""


class Refinement(Protocol):
    def __call__(self, batch: FitBatch, models: Models) -> RankedFits: ...


def _resized(fits: Fit, batch: FitBatch, models: Models) -> Fit:
    if not batch.priors.knows_size:
        return fits
    places = fits.posed(models.ordered).vertices
    here = Anchors(models.ordered, places, torch.full_like(places[..., 0], RESIZE_SPREAD_M))
    return fit_stage(
        fits, RESIZE, models.coarse, batch.coarse_target, here, batch.priors[as_index(batch.owners)]
    )


@cache
def _in_feet(body: BodyModel) -> Float[Tensor, " verts"]:
    return body.weights @ body.weights.new_tensor(
        [kind_of(name) in ("ankle", "foot") for name in body.joint_names]
    )


def _firmness(anchors: Anchors, target: Target) -> Float[Tensor, "fits points"]:
    """How many times each anchor counts."""
    clutter = 1 - gather(target.trust, Neighbours(target.points).nearest(anchors.places))
    return 1 + STANDING_FIRMNESS * _in_feet(anchors.body) * (2 * clutter).clamp_max(1)


def rank(merit: Float[Tensor, " fits"], owners: list[int], as_good: float) -> list[list[int]]:
    """For each owner, its best fit and then those whose merit is within `as_good` of that."""
    if len(set(owners)) == len(owners):
        return [[row] for row in range(len(owners))]
    merits: list[float] = merit.tolist()
    ranked: dict[int, list[int]] = {owner: [] for owner in owners}
    for row in sorted(range(len(owners)), key=merits.__getitem__, reverse=True):
        group = ranked[owners[row]]
        if not group or merits[row] > merits[group[0]] - as_good:
            group.append(row)
    return list(ranked.values())


@dataclass(frozen=True)
class GaussNewton:
    coarse: tuple[Stage, ...] = (SETTLE, COARSE)
    fine: Stage = FINE
    starts_at_size: bool = False
    """Otherwise a known size is imposed only once the limbs are in place, where it cannot mislead them."""
    as_good: float = 0.04
    """In merit, which is mostly the share of the scan that is explained: about a forearm."""
    partial_anchor_factor: float = 4.0
    """The less the surface tells, the more the network's points count: so many times on a partial scan,"""
    doubling_noise_m: float = 0.008
    """and once more for each so much noise."""

    def _fine_stage(
        self, partial: Bool[Tensor, " fits"], noise_m: Float[Tensor, " fits"], firmness: Tensor
    ) -> Stage:
        doubt = torch.where(partial, self.partial_anchor_factor, 1) + noise_m / self.doubling_noise_m
        share = self.fine.skin_to_scan_share
        share = None if share is None else share * ~partial[:, None]
        weight = self.fine.anchor_weight * doubt[:, None] * firmness
        return replace(self.fine, anchor_weight=weight, skin_to_scan_share=share)

    def __call__(self, batch: FitBatch, models: Models) -> RankedFits:
        return self.starting_from(models.first_fit(batch.hypotheses.anchors.places), batch, models)

    def starting_from(self, fits: Fit, batch: FitBatch, models: Models) -> RankedFits:
        anchors = replace(batch.hypotheses.anchors, body=models.ordered)
        priors = batch.priors[as_index(batch.owners)] if self.starts_at_size else batch.priors.without_size()
        firmness = _firmness(anchors, batch.coarse_target)
        for stage in self.coarse:
            stage = replace(stage, anchor_weight=firmness * stage.anchor_weight)
            fits = fit_stage(fits, stage, models.coarse, batch.coarse_target, anchors, priors)
        evidence = measure_evidence(fits, models.coarse, batch.coarse_target)
        contenders = rank(evidence.merit(batch.hypotheses.agreement), batch.owners, self.as_good)
        if not self.starts_at_size:
            fits = _resized(fits, batch, models)
        best = [rows[0] for rows in contenders]
        rows, noise_m = as_index(best), per_row([one.noise_m for one in batch.predictions], fits.scale)
        stage = self._fine_stage(evidence.partial[rows], noise_m, firmness[rows])
        fine = fit_stage(fits[rows], stage, models.fine, batch.fine_target, anchors[rows], batch.priors)
        return RankedFits(batch, fits.replacing(best, fine), contenders)


BRIEF = GaussNewton(
    coarse=(replace(SETTLE, steps=1), replace(COARSE, steps=3)), fine=replace(FINE, steps=3, stride=1.3)
)
"""Enough from points that are all near their places."""


@dataclass(frozen=True)
class ByDoubt:
    """A scan whose samples made one hypothesis is fitted briefly, whatever others share its batch."""

    agreed: Refinement = BRIEF
    doubted: Refinement = GaussNewton()

    def __call__(self, batch: FitBatch, models: Models) -> RankedFits:
        chosen = [
            self.doubted if len(one.hypotheses.agreement) > 1 else self.agreed for one in batch.predictions
        ]
        if all(one is chosen[0] for one in chosen):
            return chosen[0](batch, models)
        fits, order, contenders = list[Fit](), list[int](), dict[int, list[int]]()
        for refinement in (self.agreed, self.doubted):
            owners = [owner for owner, one in enumerate(chosen) if one is refinement]
            rows = [row for row, owner in enumerate(batch.owners) if owner in owners]
            ranked = refinement(
                FitBatch.of([batch.predictions[owner] for owner in owners], batch.priors[owners]), models
            )
            contenders |= {
                owner: [rows[row] for row in own]
                for owner, own in zip(owners, ranked.contenders, strict=True)
            }
            fits, order = [*fits, ranked.fits], order + rows
        in_batch = sorted(range(len(order)), key=order.__getitem__)
        return RankedFits(batch, Fit.stack(fits)[in_batch], [own for _, own in sorted(contenders.items())])


@dataclass(frozen=True)
class ChamferDescent:
    """The paper's, for one hypothesis of each prediction."""

    config: ChamferConfig = ChamferConfig()

    def __call__(self, batch: FitBatch, models: Models) -> RankedFits:
        # Importing smplfitter takes as long as a whole fit by Gauss-Newton.
        from odin_engine.fitting.paper_first_fit import PaperFirstFitter

        fits = PaperFirstFitter(models.body, models.network.landmarks)(batch.hypotheses.anchors.places)
        descents = [
            descend_chamfer(
                fits[[row]], models.body, one.target.points[0, :FINE_POINTS], models.prior, self.config
            )
            for row, one in enumerate(batch.predictions)
        ]
        return RankedFits(
            batch, _resized(Fit.stack(descents), batch, models), [[row] for row in batch.owners]
        )


def fit_bodies(
    predictions: Sequence[Prediction], models: Models, refinement: Refinement, priors: Priors
) -> RankedFits:
    return refinement(FitBatch.of(predictions, priors), models)
