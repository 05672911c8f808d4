"""From a cloud and its fit to a mesh of what the scanner saw."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial import cKDTree

from odin_engine.body.model import BodyModel
from odin_engine.geometry.components import components
from odin_engine.geometry.vectors import dots, lengths
from odin_engine.progress import Progress, silent, within
from odin_engine.resampling.options import MAX_RATIO, ResampleOptions
from odin_engine.resampling.pipeline import resample
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.triangles import Faces, Points, mask_of, normals_and_areas
from odin_engine.scan import Scan
from odin_engine.schema.results import Hypothesis
from odin_engine.surfacing.facing import turned_outward
from odin_engine.surfacing.poisson import reconstruct

EVEN_POINTS, CELL_M = 80_000, 0.005
"""On a person, about one point to a cell."""
NEIGHBOURS = 8
SEEN_WITHIN_M = 0.012
"""The surface is kept this near to the cloud. Farther off, it is only the reconstruction's guess."""
TORN_EDGE_M = 0.018
"""Cut back from each rim: what the surface was kept beyond the cloud, and two deviations of noise."""
COVER_HEIGHTS_M, COVER_REACH_M = (0, 0.03, 0.06), 0.02
"""Skin is covered if the cloud passes this near it, or near a spot above it where clothes would be."""
COLOURS_BLENDED, BLUR_M = 8, 0.003
SMALLEST_PATCH_M2, SMALLEST_THING_M2 = 0.002, 0.03
"""A loose piece that is smaller is noise: the first on the body, and the second off it."""


def surface_of(
    cloud: Scan, fit: Hypothesis, model: BodyModel, device: str = "auto", report: Progress = silent
) -> Scan:
    """Heat diffusion removes the noise and evens the points out."""
    count = min(EVEN_POINTS, MAX_RATIO // 2 * len(cloud.points))
    even = resample(
        cloud, ResampleOptions(count=count, drop_strays=True, device=device), within(report, 0, 0.7)
    )
    report("Reconstructing the surface", 0.7)
    return surface_through(cloud, even.points, even.normals, FittedBody.of(fit, model))


def surface_through(cloud: Scan, points: Points, normals: Points, body: FittedBody) -> Scan:
    """`points` and `normals`, which may face either way, stand for the cloud."""
    points = (points - body.origin) / body.size
    tree = cKDTree(points)
    gaps, neighbours = (found[:, 1:] for found in tree.query(points, NEIGHBOURS + 1))
    normals = turned_outward(points, normals, neighbours, body)
    areas = np.pi * gaps[:, -1] ** 2 / (NEIGHBOURS + 0.5)
    # The body closes the solid where no camera looked, or the field would leak out of it.
    unseen = _uncovered(body, tree, normals)
    vertices, faces = reconstruct(
        np.vstack([points, unseen[0]]),
        np.vstack([normals, unseen[1]]),
        np.concatenate([areas.clip(max=3 * np.median(areas)), unseen[2]]),
        CELL_M,
    )
    seen = np.isfinite(
        tree.query(vertices, distance_upper_bound=max(SEEN_WITHIN_M, np.median(gaps[:, -1])))[0]
    )
    seen &= ~_at_torn_edge(vertices, faces, seen, body)
    faces = _without_crumbs(vertices, faces[seen[faces].all(1)], body)
    used = mask_of(faces, len(vertices))
    placed = body.origin + body.size * vertices[used]
    return Scan(placed, (np.cumsum(used) - 1)[faces], _colours_on(cloud, placed, body.size))


def _at_torn_edge(
    vertices: Points, faces: Faces, seen: Bool[np.ndarray, " verts"], body: FittedBody
) -> Bool[np.ndarray, " verts"]:
    """Where the cloud ends, it curls toward whatever touched or hid it there, and has some of its colour."""
    rim = vertices[mask_of(faces[~seen[faces].all(1)], len(vertices)) & seen]
    # A face, a finger or a held thing has no width to spare.
    fine = body.weight_below("head", "left_wrist", "right_wrist", "left_ankle", "right_ankle") > 0.5
    rim = rim[~fine[cKDTree(body.posed).query(rim)[1]]]
    return np.isfinite(cKDTree(rim).query(vertices, distance_upper_bound=TORN_EDGE_M)[0])


def _uncovered(
    body: FittedBody, cloud: cKDTree, normals: Points
) -> tuple[Points, Points, Float[np.ndarray, " n"]]:
    """Points, normals and areas on the skin that has no cloud over it."""
    faces = body.faces[body.exposed[body.faces].all(1)]
    spots = np.array([(4, 1, 1), (1, 4, 1), (1, 1, 4), (2, 2, 2)]) / 6
    corners = body.posed[faces]
    crosses = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    points, areas = (spots @ corners).reshape(-1, 3), np.repeat(lengths(crosses) / 2 / len(spots), len(spots))
    outward = np.repeat(crosses / lengths(crosses).clip(1e-12)[:, None], len(spots), axis=0)
    covered = np.zeros(len(points), bool)
    for height in COVER_HEIGHTS_M:
        gaps, nearest = cloud.query(points + height * outward, distance_upper_bound=COVER_REACH_M)
        covered |= np.isfinite(gaps) & (dots(normals[nearest % cloud.n], outward) > 0)
    return points[~covered], outward[~covered], areas[~covered]


def _without_crumbs(vertices: Points, faces: Faces, body: FittedBody) -> Faces:
    piece = components(np.vstack([faces[:, :2], faces[:, 1:]]), len(vertices))
    areas = normals_and_areas(vertices, faces)[1]
    on_body = np.isfinite(cKDTree(body.posed).query(vertices, distance_upper_bound=COVER_REACH_M)[0])
    sizes = np.bincount(piece, areas / np.where(on_body, SMALLEST_PATCH_M2, SMALLEST_THING_M2))
    return faces[sizes[piece[faces[:, 0]]] > 1]


def _colours_on(cloud: Scan, vertices: Points, size: float) -> Float[np.ndarray, "verts 3"] | None:
    """From the cloud as it was given, which may have finer colours than the even one."""
    if cloud.colours is None:
        return None
    gaps, nearest = cKDTree(cloud.points).query(vertices, COLOURS_BLENDED)
    shares = 1 / (gaps**2 + (BLUR_M * size) ** 2) ** 2
    return np.einsum("nk,nkc->nc", shares / shares.sum(1, keepdims=True), cloud.colours[nearest])
