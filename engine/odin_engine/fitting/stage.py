"""One stage of a fit: which terms it minimises, how much each counts, and for how many steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from jaxtyping import Float
from torch import Tensor

from odin_engine.fitting import terms
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.matching import Target
from odin_engine.fitting.pins import Pins
from odin_engine.fitting.prior import PosePrior
from odin_engine.fitting.probes import Probes
from odin_engine.fitting.solver import Term, solve
from odin_engine.fitting.terms import Anchors, Weight


@dataclass(frozen=True)
class Stage:
    """The weights of the terms, whose own fields give the units. A weight of 1 takes a term at its word."""

    steps: int
    anchor_weight: Weight = 0.0
    surface_weight: float = 0.0
    reach_m: tuple[float, float] = (0.0, 0.0)
    skin_to_scan_share: Weight | None = 0.5
    """Less than the scan's, because even a whole scan hides some skin."""
    pose_weight: float = 1.0
    shape_weight: float = 1.0
    inertia_weight: float = 0.0
    moving_joints: tuple[int, ...] | None = None
    """If given, only these joints move; the place, size and shape stay."""
    stride: float = 1.0
    """Every step but the last is lengthened by this. Pairs that are chosen afresh make a step fall short."""


@dataclass(frozen=True)
class Priors:
    """What is known of the person beforehand, beside the scan."""

    pose: PosePrior
    scale: Float[Tensor, " fits"] | None = None
    """Units of the working frame to a metre."""
    height_m: float | None = None
    previous_angles: Float[Tensor, "1 joints 3"] | None = None
    """In a sequence, those of the frame before."""
    pins: Pins | None = None

    def __getitem__(self, fits: Tensor | slice | list[int]) -> "Priors":
        return self if self.scale is None else replace(self, scale=self.scale[fits])

    @property
    def knows_size(self) -> bool:
        return self.scale is not None or self.height_m is not None

    def without_size(self) -> "Priors":
        return replace(self, scale=None, height_m=None)


def fit_stage(
    fit: Fit,
    stage: Stage,
    probes: Probes,
    target: Target,
    anchors: Anchors | None,
    priors: Priors,
    extra_terms: Sequence[Term] = (),
) -> Fit:
    chosen: list[Term] = []
    betas = Layout.of(probes.body).beta_count
    if stage.surface_weight:
        weights = stage.reach_m, stage.surface_weight, stage.skin_to_scan_share
        chosen.append(terms.SurfaceTerm(probes, probes.rest_normals(fit.betas), target, *weights))
    if anchors is not None:
        chosen.append(terms.AnchorTerm(anchors.leading(betas), stage.anchor_weight))
    chosen += [
        terms.CollisionTerm.of(probes),
        terms.PoseTerm(priors.pose, stage.pose_weight),
        terms.JointLimitTerm(),
        terms.ShapeTerm(stage.shape_weight),
    ]
    if priors.scale is not None:
        chosen.append(terms.ScaleTerm(priors.scale))
    if priors.height_m is not None:
        chosen.append(terms.HeightTerm(probes.whole, priors.height_m))
    if priors.pins is not None:
        chosen.append(priors.pins.term(probes.whole, betas))
    chosen.append(terms.DampingTerm())
    if priors.previous_angles is not None:
        chosen.append(terms.InertiaTerm(priors.previous_angles, stage.inertia_weight))
    return solve(fit, probes.body, [*chosen, *extra_terms], stage.steps, stage.moving_joints, stage.stride)
