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
from odin_engine.fitting.matching import Target, dots, match_keys, scan_to_skin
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


@cache
def centres_of(body: BodyModel) -> BodyModel:
    """The body with only the cells' centres."""
    return body.subset(load_cells(body.template.device).centres)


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
    normals, exposed = vertex_normals(posed.vertices, body.faces), body.exposed
    pairs = scan_to_skin(target, posed.vertices[:, exposed], normals[:, exposed])
    partners = exposed[pairs.partners]
    weights = (target.valid & (pairs.facing > 0) & (pairs.gaps.norm(dim=-1) < _FURTHEST_M)).float()
    bins = cells.of_vertices[partners]

    def means(*values: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's count of points, and its mean of each of the values."""
        sums = binned(weights[..., None] * torch.cat([torch.ones_like(heights), *values], -1), bins, CELLS)
        return sums[..., :1], sums[..., 1:] / sums[..., :1].clamp_min(1)

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return dots(first, second)[..., None]

    in_pose = (pairs.gaps, gather(normals, partners), target.normals.expand_as(pairs.gaps))
    back, heights = gather(posed.vertex_turns, partners).mT, pairs.heights[..., None]
    gaps, skin_normals, scan_normals = rotate(back, torch.stack(in_pose))
    tilts = scan_normals - skin_normals
    spreading = torch.cat([heights, tilts, scan_normals, skin_normals, target.points.expand_as(gaps)], -1)
    counts, first = means(spreading, gaps)
    mean_height, mean_tilt, _, mean_gap = first.split([1, 3, 9, 3], -1)
    rises, bends, scan_bends, skin_bends, across = (spreading - gather(first[..., :-3], bins)).split(
        [1, 3, 3, 3, 3], -1
    )
    squares = [rises.square(), *(dot(rows, rows) for rows in (tilts, bends, scan_bends, skin_bends))]
    second = means(*squares, dot(bends, rotate(back, across)), rises * skin_bends)[1]
    rms, curvature, slope = second[..., :5].sqrt().split(1, -1), second[..., 5:6], second[..., 6:]

    centres, seen = centres_of(body), weights.sum(1)[:, None, None]
    rest, rest_joints = (rows * fits.scale[:, None, None] for rows in centres.shaped(fits.betas))
    turns, build = posed.vertex_turns[:, cells.centres], rest - centres.template
    length = centres.weights @ (rest_joints - body.joint_template)
    volumes = dot(turns[..., 0], torch.linalg.cross(turns[..., 1], turns[..., 2]))
    numbers = [
        counts.sign(),
        (counts / (seen + 1) / cells.area_shares[:, None]).clamp_max(4) - 1,
        (300 * mean_height).asinh(),
        (600 * rms[0]).asinh(),
        4 * rms[1],
        5 * rms[2],
        3 * rms[3],
        3 * rms[4],
        (500 * curvature).asinh(),
        5 * (1 - volumes),
        (500 * noise[:, None, None]).asinh().expand_as(counts),
        (seen / SCAN_POINTS + 0.1).log().expand_as(counts),
    ]
    vectors = [
        5 * mean_tilt,
        (150 * mean_gap).asinh(),
        (2000 * slope).asinh(),
        60 * (build - length),
        25 * length,
        rotate(turns.mT, posed.turns[:, :1, :, 1].expand_as(build)),
    ]
    features = torch.cat([*numbers, torch.stack(vectors, -1).flatten(-2)], -1)
    return View(features, posed.vertices, normals, posed.vertex_turns, partners, weights)
