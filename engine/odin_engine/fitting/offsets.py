"""Surface detail: a smooth offset for each vertex, in the zero pose, that carries the skin onto the scan."""

from dataclasses import dataclass
from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, scan_to_skin, skin_to_scan
from odin_engine.geometry.laplacian import Laplacian, conjugate_gradients
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.neighbours import Neighbours, gather
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sums import binned

Offsets = Float[Tensor, "fits verts 3"]


@dataclass(frozen=True)
class OffsetRound:
    """One pairing of skin and scan, and one linear solve."""

    smoothing_m: float
    """The length over which offsets are smoothed."""
    reach_m: float
    """How far apart a pair may be and still count."""
    points: int | None
    """Enough to leave no gap as wide as the smoothing. None takes all."""
    smoothing_per_noise: float = 4.0
    """The least smoothing, in standard deviations of the noise, which would else pass for detail."""
    reach_per_noise: float = 3.0
    """The least reach, likewise, so that nearly all of a noisy surface counts."""
    decay: float = 0.004
    """Draws offsets to zero where the scan says nothing, over `smoothing_m / sqrt(decay)`."""
    spacing_m: float = 0.012
    """Between the body's vertices."""
    solver_steps: int = 40
    """Conjugate gradients reach one edge further at each, and start from the round before."""


ROUNDS = (OffsetRound(0.045, 0.06, 3000), OffsetRound(0.022, 0.03, 6000), OffsetRound(0.01, 0.015, None))
"""From a coat's thickness down to the mesh's own spacing, halving."""


@cache
def _membrane(body: BodyModel) -> Laplacian:
    """Equal weights along the quads' edges, which on near-square quads is the cotangent Laplacian.

    Each hidden vertex is also tied to the nearest skin, so that an eye goes where its socket goes.
    """
    edges = torch.stack([body.quads, body.quads.roll(1, 1)], -1).flatten(0, 1)
    hidden, exposed = (body.areas == 0).nonzero()[:, 0], (body.areas > 0).nonzero()[:, 0]
    nearest = exposed[Neighbours(body.template[exposed]).query(body.template[hidden])[1][:, 0]]
    edges = torch.cat([edges, torch.stack([hidden, nearest], 1)])
    return Laplacian.of(edges, body.areas.new_full((len(edges),), 0.5), len(body.areas))


def _weighted_heights(
    vertices: Offsets, normals: Offsets, body: BodyModel, target: Target, reach_m: Tensor, spacing_m: float
) -> Float[Tensor, "fits verts 2"]:
    exposed = (body.areas > 0).nonzero()[:, 0]
    vertices, normals = vertices[:, exposed], normals[:, exposed]
    pairs = scan_to_skin(target, vertices, normals)
    weights = pairs.weights(reach_m, 2 * spacing_m) * target.shares * body.areas.sum()
    sums = binned(pairs.weighted_heights(weights), exposed[pairs.partners], len(body.areas))
    pairs = skin_to_scan(target, vertices, normals)
    weights = pairs.weights(reach_m / 2, spacing_m) * gather(target.trust, pairs.partners)
    sums[:, exposed] += pairs.weighted_heights(weights * body.areas[exposed])
    return sums


def _solve_round(
    offsets: Offsets, fits: Fit, body: BodyModel, target: Target, noise_m: Tensor, config: OffsetRound
) -> Offsets:
    posed = fits.posed(body, offsets)
    normals = vertex_normals(posed.vertices, body.faces)
    reach_m = (config.reach_per_noise * noise_m[:, None]).clamp_min(config.reach_m)
    target = target.leading(config.points)
    sums = _weighted_heights(posed.vertices, normals, body, target, reach_m, config.spacing_m)
    weights, heights = sums.split(1, -1)

    # Solved in the zero pose, where nothing has to be inverted at a joint that is folded flat.
    jacobian = fits.scale[:, None, None] * rotate(posed.vertex_turns.mT, normals)
    laplacian, decay, weighted = _membrane(body), config.decay * body.areas[:, None], weights * jacobian
    stiffness = (config.smoothing_per_noise * noise_m[:, None, None]).clamp_min(config.smoothing_m).square()

    def data_term(field: Offsets) -> Offsets:
        return weighted * (jacobian * field).sum(-1, keepdim=True)

    def hessian(field: Offsets) -> Offsets:
        return data_term(field).addcmul_(stiffness, laplacian(field)).addcmul_(decay, field)

    diagonal = weighted * jacobian + stiffness * laplacian.degrees + decay
    wanted = jacobian * heights + data_term(offsets)
    return conjugate_gradients(hessian, wanted, offsets, diagonal, config.solver_steps)


def fit_offsets(
    fits: Fit,
    body: BodyModel,
    target: Target,
    noise_m: Float[Tensor, " fits"],
    rounds: tuple[OffsetRound, ...] = ROUNDS,
    start: Offsets | None = None,
) -> Offsets:
    """A noisier scan gets smoother offsets."""
    offsets = body.template.new_zeros(len(fits), *body.template.shape) if start is None else start
    for config in rounds:
        offsets = _solve_round(offsets, fits, body, target, noise_m, config)
    return offsets
