"""What the fit minimises. Each term's fields are its data, then its tuning."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.body.angles import limits
from odin_engine.body.collision import Balls, fill_with_balls
from odin_engine.body.model import BodyModel
from odin_engine.fitting.jacobian import Linearised
from odin_engine.fitting.matching import Target, scan_to_skin, skin_to_scan
from odin_engine.fitting.prior import PosePrior
from odin_engine.fitting.probes import Probes, posed_normals, riding_on_joints
from odin_engine.fitting.solver import NormalEquations
from odin_engine.geometry.neighbours import gather
from odin_engine.geometry.sums import binned

Weight = Float[Tensor, "fits 1"] | float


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
        target, body, spacing = self.target, self.probes.body, self.probes.spacing_m
        vertices, normals = at.posed.vertices, posed_normals(self.rest_normals, at.posed)
        pairs = scan_to_skin(target, vertices, normals)
        weights = pairs.weights(reach, spacing) * target.shares
        weights = weights * torch.where(pairs.heights > reach / 3, self.cloth_share, 1.0)
        sums = binned(pairs.weighted_heights(weights), pairs.partners, len(body.areas))
        if self.skin_to_scan_share is not None:
            pairs = skin_to_scan(target, vertices, normals)
            weights = pairs.weights(reach, spacing) * gather(target.trust, pairs.partners)
            shares = body.areas / body.areas.sum()
            sums += pairs.weighted_heights(self.skin_to_scan_share * weights * shares)
        weights, heights = sums.unbind(-1)
        jacobian = at.along(normals[:, :, None], body, at.posed)[:, :, 0]
        equations.add_rows(jacobian, heights / (weights + 1e-12), self.weight * weights)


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
        weights = self.weight / (anchors.spreads_m.square() + gaps.square().sum(-1) / self.outlier_spreads**2)
        jacobian = at.of_vertices(anchors.body, posed).flatten(1, 2)
        equations.add_rows(jacobian, gaps.flatten(1), weights.repeat_interleave(3, 1))


@dataclass(frozen=True)
class CollisionTerm:
    """Pushes apart the balls that fill the body."""

    balls: Balls
    centres: BodyModel
    allowed_m: float = 0.04
    """Flesh yields about this much, as between a thigh and the belly."""
    spread_m: float = 0.02
    deepest: int = 6
    """A fixed number of pairs, so that the system's shape does not depend on the pose."""

    @classmethod
    def of(cls, probes: Probes) -> "CollisionTerm":
        balls = fill_with_balls(probes.whole)
        return cls(balls, riding_on_joints(probes.body, balls.joints, balls.arms_m))

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        posed, count = at.carrying(self.centres), len(self.balls.joints)
        scale = at.fit.scale[:, None, None]
        overlaps = (scale * self.balls.overlaps_m(posed.vertices / scale)).flatten(1).topk(self.deepest)
        depths = (overlaps.values - self.allowed_m).relu()
        moves = at.of_vertices(self.centres, posed)
        first, second = overlaps.indices // count, overlaps.indices % count
        apart = normalize(gather(posed.vertices, first) - gather(posed.vertices, second), dim=-1)
        jacobian = (apart[..., None] * (gather(moves, first) - gather(moves, second))).sum(-2)
        equations.add_rows(jacobian, depths, 1 / self.spread_m**2 * (depths > 0))


@dataclass(frozen=True)
class PoseTerm:
    prior: PosePrior
    weight: float

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        angles = equations.layout.angles
        hessian, negative_gradient = self.prior.springs(at.fit.angles)
        equations.hessian[:, angles, angles] += self.weight * hessian
        equations.negative_gradient[:, angles] += self.weight * negative_gradient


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
        equations.add_diagonal(slice(equations.layout.angles.stop), 0.0, self.weight)


@dataclass(frozen=True)
class InertiaTerm:
    """Draws each angle toward its value in the frame before."""

    previous_angles: Float[Tensor, "fits joints 3"]
    weight: float

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        residuals = (self.previous_angles - at.fit.angles)[:, 1:].flatten(1)
        equations.add_diagonal(equations.layout.angles, residuals, self.weight)


@dataclass(frozen=True)
class HoldTerm:
    """Only these joints move; the place, size and shape stay."""

    moving_joints: tuple[int, ...]
    weight: float = 1e15
    """Far above any other, and within what the double-precision solve can take."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None:
        held = torch.ones_like(equations.negative_gradient[0])
        held[equations.layout.of_joints(self.moving_joints)] = 0
        equations.add_diagonal(slice(None), 0.0, self.weight * held)
