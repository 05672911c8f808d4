"""What the fit minimises. Each term's fields are its data, then its tuning."""

from dataclasses import dataclass, replace
from functools import lru_cache

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.angles import limits
from odin_engine.body.collision import fill_with_balls
from odin_engine.body.model import BodyModel
from odin_engine.fitting.jacobian import Linearised
from odin_engine.fitting.matching import Matches, Target, dots
from odin_engine.fitting.prior import PosePrior
from odin_engine.fitting.probes import Probes, posed_normals, riding_on_joints
from odin_engine.fitting.solver import NormalEquations
from odin_engine.geometry.sums import binned

Weight = Float[Tensor, "fits #points"] | float


@dataclass(frozen=True)
class SurfaceTerm:
    """Point to plane, because point to point stalls on limbs that slide along themselves.

    Pairs are chosen afresh at each step. All those at a vertex act along its normal, so they add up to
    one row for each vertex.
    """

    probes: Probes
    rest_normals: Float[Tensor, "fits verts 3"]
    target: Target
    reach_m: tuple[float, float]
    """How far apart a pair may be and still count, at the first step and at the last."""
    weight: float
    """Per square metre, shared among all of the scan's points."""
    skin_to_scan_share: Weight | None
    """How much the skin seeks the scan, beside the scan seeking the skin. None or zero for a partial scan."""
    cloth_share: float = 0.6
    """Scan above the skin may be cloth, and counts this much. Skin above the scan is always wrong."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        first, last = self.reach_m
        reach = first * (last / first) ** at.progress
        body, posed = self.probes.body, at.carrying(self.probes.body)
        normals = posed_normals(self.rest_normals, posed)
        share = self.skin_to_scan_share
        skin_weights = None if share is None else share * self.probes.area_shares
        matches = Matches.of(self.target, posed.vertices, normals, skin_weights)
        pairs, of_points = matches.pairs(posed.vertices, normals), slice(self.target.points.shape[1])
        weights = pairs.weights(reach, self.probes.spacing_m) * matches.weights
        own = weights[:, of_points]
        own.addcmul_(own, pairs.heights[:, of_points] > reach / 3, value=self.cloth_share - 1)
        weights, heights = binned(pairs.weighted_heights(weights), pairs.partners, len(body.areas)).unbind(-1)
        jacobian = at.along(normals[:, :, None], body, posed)[:, :, 0]
        equations.add_rows(jacobian, heights / (weights + 1e-12), self.weight * weights, at.unknowns)


@dataclass(frozen=True)
class Anchors:
    """Where the network, or the user, put some points of the body."""

    body: BodyModel
    """Its vertices are those points."""
    places: Float[Tensor, "fits points 3"]
    spreads_m: Float[Tensor, "fits points"]

    def __getitem__(self, fits: Tensor | slice | list[int]) -> "Anchors":
        return Anchors(self.body, self.places[fits], self.spreads_m[fits])

    def leading(self, betas: int) -> "Anchors":
        return replace(self, body=self.body.leading(betas))


@dataclass(frozen=True)
class AnchorTerm:
    """Point to point, which stops a limb rolling or sliding along itself."""

    anchors: Anchors
    weight: Weight
    outlier_spreads: float = 2.0
    """Cauchy's scale: an anchor this many spreads away counts half, since a few are simply wrong."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        anchors = self.anchors
        posed = at.carrying(anchors.body)
        gaps = anchors.places - posed.vertices
        variances = anchors.spreads_m.square().add(dots(gaps, gaps), alpha=self.outlier_spreads**-2)
        weights = (self.weight / variances)[..., None].expand_as(gaps).flatten(1)
        jacobian = at.of_vertices(anchors.body, posed).flatten(1, 2)
        equations.add_rows(jacobian, gaps.flatten(1), weights, at.unknowns)


@dataclass(frozen=True)
class CollisionTerm:
    """Turns the joints so as to push apart the balls that fill the body.

    Every pair that may collide has a row, so that the system's shape does not depend on the pose.
    """

    centres: BodyModel
    pairs: Int[Tensor, "2 pairs"]
    touching_m: Float[Tensor, " pairs"]
    parted: Float[Tensor, "pairs angles"]
    """1 for an angle that moves the first ball alone, and -1 for the second alone."""
    allowed_m: float = 0.04
    """Flesh yields about this much, as between a thigh and the belly."""
    spread_m: float = 0.02

    @staticmethod
    @lru_cache(8)
    def of(probes: Probes) -> "CollisionTerm":
        balls = fill_with_balls(probes.whole)
        centres, pairs = riding_on_joints(probes.body, balls.joints, balls.arms_m), balls.apart.nonzero().T
        return CollisionTerm(centres, pairs, balls.radii_m[pairs].sum(0), torch.sub(*centres.carried[pairs]))

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        first, second = at.carrying(self.centres).vertices[:, self.pairs].unbind(1)
        apart = first - second
        distances = apart.norm(dim=-1).clamp_min(1e-6)
        depths = (at.fit.scale[:, None] * self.touching_m - distances - self.allowed_m).relu()
        directions = (apart / distances[..., None])[:, :, None]
        jacobian = at.by_turning(first, directions, self.parted)[:, :, 0]
        equations.add_rows(jacobian, depths, depths.sign() / self.spread_m**2, at.turning_unknowns)


@dataclass(frozen=True)
class PoseTerm:
    prior: PosePrior
    weight: float

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        angles = equations.layout.angles
        hessian, negative_gradient = self.prior.springs(at.fit.angles)
        equations.hessian[:, angles, angles].add_(hessian, alpha=self.weight)
        equations.negative_gradient[:, angles].add_(negative_gradient, alpha=self.weight)


@dataclass(frozen=True)
class JointLimitTerm:
    weight: float = 2000.0
    """Per square radian past a limit: a spread of 1.3 degrees."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        angles = at.fit.angles[:, 1:].flatten(1)
        back_inside = angles.clamp(*limits(at.body.joint_names, angles.device)[:, 1:].flatten(1)) - angles
        equations.add_diagonal(equations.layout.angles, back_inside, self.weight * (back_inside != 0))


@dataclass(frozen=True)
class ShapeTerm:
    """Heavy-tailed, like Student's t: a figure that is plainly no ordinary person is let go further."""

    weight: float
    ordinary: float = 20.0
    """The sum of squared betas, size apart, up to which the prior is Gaussian."""
    size_factor: float = 4.0
    """The first beta is size. Shrinking it as the scale grows would make all the others cheaper."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        betas = at.fit.betas[:, : equations.layout.beta_count]
        oddness = betas[:, 1:].square().sum(1, keepdim=True) / self.ordinary
        weights = (self.weight * oddness.clamp_min(1) ** -1.5).expand_as(betas).clone()
        weights[:, :1] = (self.size_factor * weights[:, :1]).clamp_min(self.weight)
        equations.add_diagonal(equations.layout.betas, -betas, weights)


@dataclass(frozen=True)
class ScaleTerm:
    scale: Float[Tensor, " fits"]
    weight: float = 1e9
    """On the scale's logarithm: as good as exact."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        residuals = (self.scale / at.fit.scale).log()[:, None]
        equations.add_diagonal(equations.layout.log_scale, residuals, self.weight)


@dataclass(frozen=True)
class HeightTerm:
    """The shaped body's height in the zero pose."""

    whole: BodyModel
    height_m: float
    weight: float = 1e7
    """Per square metre: a spread of 0.3 mm."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        layout, directions = equations.layout, self.whole.shape_directions
        heights = self.whole.shaped(at.fit.betas)[0][..., 1]
        rates = directions[heights.argmax(1), 1] - directions[heights.argmin(1), 1]
        jacobian = torch.zeros_like(equations.negative_gradient)
        jacobian[:, layout.betas] = rates[:, : layout.beta_count]
        short = (self.height_m - (heights.amax(1) - heights.amin(1)))[:, None]
        equations.add_rows(jacobian[:, None], short, torch.full_like(short, self.weight))


@dataclass(frozen=True)
class DampingTerm:
    """Levenberg's, on all but the betas, which their prior already holds."""

    weight: float = 4.0
    """Per square radian: as if each step were expected to be within half a radian."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        equations.add_diagonal(slice(equations.layout.angles.stop), None, self.weight)


@dataclass(frozen=True)
class InertiaTerm:
    """Draws each angle toward its value in the frame before."""

    previous_angles: Float[Tensor, "fits joints 3"]
    weight: float

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        residuals = (self.previous_angles - at.fit.angles)[:, 1:].flatten(1)
        equations.add_diagonal(equations.layout.angles, residuals, self.weight)
