"""The skin cut into a few hundred cells, and what a scan looks like from each cell of a fitted body.

It is measured in the body's zero pose, so neither the pose nor the scan's orientation has to be learnt.
"""

from dataclasses import dataclass
from functools import cache

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, match_keys, scan_to_skin
from odin_engine.geometry.mesh import mirror_partners, vertex_normals
from odin_engine.geometry.neighbours import Neighbours, gather
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sampling import farthest_points
from odin_engine.geometry.sums import binned

CELLS = 768
"""About 5 cm across, so that each holds half a dozen of SCAN_POINTS."""
SCAN_POINTS = 5000
"""The most that a training scan has."""
NUMBERS, VECTORS = 12, 6
FEATURES = NUMBERS + 3 * VECTORS
_FURTHEST_M = 0.15
"""Points further than this from the skin are not its clothes."""
_CLEAR_OF_MIDLINE_M = 0.012
"""So that a cell and its mirror image are two."""
_FLAT_TOP_M = 0.01
"""Keeps interpolation by inverse distance from peaking at each centre."""


@dataclass(frozen=True, eq=False)
class Cells:
    """The left half, in an order whose every leading part is even, and then its mirror image."""

    centres: Int[Tensor, " cells"]
    """A vertex for each."""
    of_vertices: Int[Tensor, " verts"]
    area_shares: Float[Tensor, " cells"]
    near: Int[Tensor, "verts 4"]
    near_shares: Float[Tensor, "verts 4"]
    outward: Float[Tensor, "verts 3"]
    """The template's normals as cloth follows them, blind to ears and toes."""

    def interpolated(self, values: Float[Tensor, "fits cells"]) -> Float[Tensor, "fits verts"]:
        """At every vertex."""
        return (values[:, self.near] * self.near_shares).sum(-1)


def skin_keys(body: BodyModel) -> Float[Tensor, "verts 6"]:
    """Close for vertices that are close along the skin, and not for the two sides of a hand."""
    return match_keys(body.template, vertex_normals(body.template, body.faces))


@cache
def load_cells(device: torch.device) -> Cells:
    """Chosen on the CPU, so that rounding cannot make them differ from those that were trained on."""
    body = load_body()
    left = ((body.areas > 0) & (body.template[:, 0] > _CLEAR_OF_MIDLINE_M)).nonzero()[:, 0]
    # On a grid of whole millimetres, where sums of squares are exact on every machine.
    left = left[farthest_points((1000 * body.template[left]).round().double(), CELLS // 2)]
    centres, keys = torch.cat([left, mirror_partners(body.template)[left]]), skin_keys(body)
    distances, near = Neighbours(keys[centres]).query(keys, 4)
    areas = binned(body.areas[:, None], near[:, 0], CELLS)[:, 0]
    shares = normalize((distances + _FLAT_TOP_M) ** -2, p=1, dim=1)
    facing = binned(vertex_normals(body.template, body.faces) * body.areas[:, None], near[:, 0], CELLS)
    outward = normalize((facing[near] * shares[..., None]).sum(1), dim=1)
    rows = centres, near[:, 0], areas / areas.sum(), near, shares, outward
    return Cells(*(row.to(device) for row in rows))


@dataclass(frozen=True)
class View:
    """A scan as a fitted body sees it, in the working frame."""

    features: Float[Tensor, "fits cells features"]
    """NUMBERS numbers, and then the X, the Y and the Z of VECTORS vectors. Each is of about unit size."""
    vertices: Float[Tensor, "fits verts 3"]
    normals: Float[Tensor, "fits verts 3"]
    turns: Float[Tensor, "fits verts 3 3"]
    partners: Int[Tensor, "fits points"]
    """The vertex under each point."""
    weights: Float[Tensor, "fits points"]
    """1 for the points that the features describe, and 0 for the others."""


def view_from(fits: Fit, body: BodyModel, target: Target, noise: Float[Tensor, " fits"]) -> View:
    """`target` has at most SCAN_POINTS points."""
    cells, posed = load_cells(fits.scale.device), fits.posed(body)
    normals, exposed = vertex_normals(posed.vertices, body.faces), (body.areas > 0).nonzero()[:, 0]
    pairs = scan_to_skin(target, posed.vertices[:, exposed], normals[:, exposed])
    partners = exposed[pairs.partners]
    weights = (target.valid & (pairs.facing > 0) & (pairs.gaps.norm(dim=-1) < _FURTHEST_M)).float()
    bins = cells.of_vertices[partners]
    counts = binned(weights[..., None], bins, CELLS)

    def mean(values: Tensor) -> Tensor:
        return binned(weights[..., None] * values, bins, CELLS) / counts.clamp_min(1)

    def centred(values: Tensor) -> Tensor:
        return values - gather(mean(values), bins)

    def rms(values: Tensor) -> Tensor:
        return mean(values.square().sum(-1, keepdim=True)).sqrt()

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum(-1, keepdim=True)

    back = gather(posed.vertex_turns, partners).mT
    gaps, skin_normals, scan_normals, across = (
        rotate(back, rows)
        for rows in (
            pairs.gaps,
            gather(normals, partners),
            target.normals.expand_as(pairs.gaps),
            centred(target.points.expand_as(pairs.gaps)),
        )
    )
    heights, tilts = pairs.heights[..., None], scan_normals - skin_normals
    rest, rest_joints = (rows * fits.scale[:, None, None] for rows in body.shaped(fits.betas))
    turns, own = posed.vertex_turns[:, cells.centres], body.weights[cells.centres]
    build = rest[:, cells.centres] - body.template[cells.centres]
    length = own @ (rest_joints - body.joint_template)
    numbers = [
        (counts > 0).float(),
        (counts / (weights.sum(1)[:, None, None] + 1) / cells.area_shares[:, None]).clamp_max(4) - 1,
        (300 * mean(heights)).asinh(),
        (600 * rms(centred(heights))).asinh(),
        4 * rms(tilts),
        5 * rms(centred(tilts)),
        3 * rms(centred(scan_normals)),
        3 * rms(centred(skin_normals)),
        (500 * mean(dot(centred(tilts), across))).asinh(),
        5 * (1 - turns.det()[..., None]),
        (500 * noise[:, None, None]).asinh().expand_as(counts),
        (weights.sum(1)[:, None, None] / SCAN_POINTS + 0.1).log().expand_as(counts),
    ]
    vectors = [
        5 * mean(tilts),
        (150 * mean(gaps)).asinh(),
        (2000 * mean(centred(heights) * centred(skin_normals))).asinh(),
        60 * (build - length),
        25 * length,
        rotate(turns.mT, posed.turns[:, :1, :, 1].expand_as(build)),
    ]
    features = torch.cat([*numbers, torch.stack(vectors, -1).flatten(-2)], -1)
    return View(features, posed.vertices, normals, posed.vertex_turns, partners, weights)
