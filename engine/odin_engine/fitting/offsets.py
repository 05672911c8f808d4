"""Surface detail: a smooth offset for each vertex, in the zero pose, that carries the skin onto the scan."""

from functools import cache
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, from_scan, from_skin
from odin_engine.geometry.laplacian import Laplacian, conjugate_gradients
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sums import binned

Offsets = Float[Tensor, "verts 3"]


class Round(NamedTuple):
    smoothing: float
    """The length over which offsets are smoothed."""
    reach: float
    points: int | None


ROUNDS = (Round(0.045, 0.06, 3000), Round(0.022, 0.03, 6000), Round(0.01, 0.015, None))
FADE = 0.004
"""Draws offsets to zero where the scan has nothing to say."""
SOLVER_STEPS = 40
SPACING = 0.012


@cache
def membrane(body: BodyModel) -> Laplacian:
    """Equal weights along the quads' edges, which on near-square quads is the cotangent Laplacian.

    Each hidden vertex is also tied to the nearest skin, so that an eye goes where its socket goes.
    """
    edges = torch.stack([body.quads, body.quads.roll(1, 1)], -1).flatten(0, 1)
    hidden, exposed = (body.areas == 0).nonzero()[:, 0], (body.areas > 0).nonzero()[:, 0]
    nearest = exposed[Neighbours(body.template[exposed]).query(body.template[hidden])[1][:, 0]]
    edges = torch.cat([edges, torch.stack([hidden, nearest], 1)])
    return Laplacian.of(edges, body.areas.new_full((len(edges),), 0.5), len(body.areas))


def improved(
    offsets: Offsets, fit: Fit, body: BodyModel, target: Target, smoothing: float, reach: float
) -> Offsets:
    posed = fit.posed(body, offsets[None])
    vertices = posed.vertices[0]
    normals = vertex_normals(vertices, body.faces)
    exposed = (body.areas > 0).nonzero()[:, 0]
    sums = vertices.new_zeros(len(vertices), 2)

    pairs = from_scan(target, vertices[exposed], normals[exposed])
    weights = pairs.weights(reach, 2 * SPACING) * target.trust * body.areas.sum() / target.trust.sum()
    sums[exposed] = binned(torch.stack([weights, weights * pairs.heights], 1), pairs.partners, len(exposed))
    pairs = from_skin(target, vertices[exposed], normals[exposed])
    weights = pairs.weights(reach / 2, SPACING) * target.trust[pairs.partners] * body.areas[exposed]
    sums[exposed] += torch.stack([weights, weights * pairs.heights], 1)

    # Solved in the zero pose, where nothing has to be inverted at a joint that is folded flat.
    rising = fit.scale * rotate(posed.vertex_turns[0].mT, normals)
    weights, pulls = sums[:, :1], sums[:, 1:]
    laplacian, fade = membrane(body), FADE * body.areas[:, None]

    def apply(field: Offsets) -> Offsets:
        on_scan = weights * rising * (rising * field).sum(1, keepdim=True)
        return on_scan + smoothing**2 * laplacian(field) + fade * field

    wanted = rising * (pulls + weights * (rising * offsets).sum(1, keepdim=True))
    diagonal = weights * rising.square() + smoothing**2 * laplacian.degrees + fade
    return conjugate_gradients(apply, wanted, offsets, diagonal, SOLVER_STEPS)


def fit_offsets(
    fit: Fit, body: BodyModel, target: Target, noise: float, rounds: tuple[Round, ...]
) -> Offsets:
    """For one fit. A noisier scan gets smoother offsets."""
    offsets = torch.zeros_like(body.template)
    for smoothing, reach, points in rounds:
        some = target.only(slice(points))
        offsets = improved(offsets, fit, body, some, max(smoothing, 4 * noise), max(reach, 3 * noise))
    return offsets
