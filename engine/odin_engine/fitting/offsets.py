"""Surface detail: a smooth offset for each vertex, in the zero pose, that carries the skin onto the scan."""

from dataclasses import dataclass, replace
from functools import cache

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Matches, Target, dots
from odin_engine.fitting.probes import even_vertices
from odin_engine.geometry.laplacian import Laplacian
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sums import binned

Offsets = Float[Tensor, "fits verts 3"]


@dataclass(frozen=True)
class Pairing:
    points: int | None
    """Enough to leave no gap as wide as the smoothing. None takes all."""
    spacing_m: float
    """Of the vertices that are paired. Half of the body's lie far closer, in the face, hands and feet."""


@dataclass(frozen=True)
class OffsetRound:
    """One linear solve."""

    smoothing_m: float
    """The length over which offsets are smoothed."""
    reach_m: float
    """How far apart a pair may be and still count."""
    steps: int
    """Each reaches one edge further, from where the round before ended."""
    pairing: Pairing | None
    """None keeps the pairs of the round before."""
    smoothing_per_noise: float = 4.0
    """The least smoothing, in standard deviations of the noise, which would else pass for detail."""
    reach_per_noise: float = 3.0
    """The least reach, likewise, so that nearly all of a noisy surface counts."""
    decay: float = 0.004
    """Draws offsets to zero where the scan says nothing, over `smoothing_m / sqrt(decay)`."""
    spacing_m: float = 0.012
    """Between the body's vertices."""


ROUNDS = (
    OffsetRound(0.045, 0.06, 16, Pairing(3000, 0.026)),
    OffsetRound(0.022, 0.03, 48, Pairing(None, 0.008)),
    OffsetRound(0.01, 0.015, 24, None),
)
"""From a coat's thickness down to the mesh's own spacing, halving. The second round has most steps, since
it is the one that slides the skin, and nothing but the membrane carries a slide along."""


@cache
def _membrane(body: BodyModel) -> Laplacian:
    """Equal weights along the quads' edges, which on near-square quads is the cotangent Laplacian.

    Each hidden vertex is also tied to the nearest skin, so that an eye goes where its socket goes.
    """
    edges = torch.stack([body.quads, body.quads.roll(1, 1)], -1).flatten(0, 1)
    hidden, exposed = (body.areas == 0).nonzero()[:, 0], body.exposed
    nearest = exposed[Neighbours(body.template[exposed]).nearest(body.template[hidden])]
    edges = torch.cat([edges, torch.stack([hidden, nearest], 1)])
    return Laplacian.of(edges, body.areas.new_full((len(edges),), 0.5), len(body.areas))


@cache
def _paired_skin(body: BodyModel, spacing_m: float) -> tuple[Int[Tensor, " even"], Float[Tensor, " even"]]:
    """Its vertices, and their shares of its area."""
    vertices, areas = even_vertices(body, spacing_m)
    return vertices, areas / body.area


def _match(
    vertices: Offsets, normals: Offsets, body: BodyModel, target: Target, pairing: Pairing
) -> tuple[Matches, Float[Tensor, " pairs"]]:
    """Weighted by area, and how far each reaches: the skin's half as far, since a scan may lack its spot."""
    (even, shares), target = _paired_skin(body, pairing.spacing_m), target.leading(pairing.points)
    found = Matches.of(target, vertices[:, even], normals[:, even], shares)
    reaches = torch.ones_like(found.weights[0])
    reaches[target.points.shape[1] :] = 0.5
    return replace(found, vertices=even[found.vertices], weights=body.area * found.weights), reaches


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
    posed = fits.posed(body)
    turns, noise_m = fits.scale[:, None, None, None] * posed.vertex_turns, noise_m[:, None]
    for config in rounds:
        vertices = posed.vertices + rotate(turns, offsets)
        normals = vertex_normals(vertices, body.faces)
        if config.pairing:
            matches, reaches = _match(vertices, normals, body, target, config.pairing)
        pairs, reach_m = (
            matches.pairs(vertices, normals),
            (config.reach_per_noise * noise_m).clamp_min(config.reach_m),
        )
        stiffness = (config.smoothing_per_noise * noise_m).clamp_min(config.smoothing_m).square()
        weights = (
            pairs.weights(reaches * reach_m, reaches * (2 * config.spacing_m)) * matches.weights / stiffness
        )
        weights, heights = binned(pairs.weighted_heights(weights), pairs.partners, len(body.areas)).split(
            1, -1
        )

        # Solved in the zero pose, where nothing has to be inverted at a joint that is folded flat.
        jacobian = rotate(turns.mT, normals)
        wanted = jacobian * heights.addcmul(weights, dots(jacobian, offsets)[..., None])
        screening = (config.decay / stiffness * body.areas)[..., None]
        offsets = _membrane(body).relax(offsets, wanted, screening, weights.sqrt() * jacobian, config.steps)
    return offsets
