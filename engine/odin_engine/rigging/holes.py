"""The scan's surface at rest: samples of it, and which of its openings are holes."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import cKDTree

from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.rims import Rims
from odin_engine.rigging.triangles import (
    Edges,
    Faces,
    Points,
    dots,
    edge_keys,
    edge_lengths,
    group_means,
    lengths,
    quick_tree,
    summed,
    unit,
)

SAMPLES, SAMPLE_REACH_M = 50_000, 0.008
"""On a person, nearly every spot has one of so many samples this near."""
PROBES_M = (-0.012, -0.004, 0.004, 0.012, 0.022, 0.035)
"""How far above a rim another layer is looked for. Below it, the search goes on down to the body."""
OTHER_LAYER_M = 0.018
"""A surface that is joined to the rim is another layer only if it is this far above or below."""
LAYERED = 0.5
"""An opening was meant if this share of its rim has another layer over or under it."""
MIRRORED_M, FEWEST_MIRRORED_CORNERS = 0.02, 8
"""Two rims are twins if they are this near to mirroring each other. Smaller ones could be so by chance."""


@dataclass(frozen=True)
class Samples:
    points: Points
    normals: Points
    vertex: Int[np.ndarray, " points"]
    """A corner of the face that each lies on."""

    @classmethod
    def of(cls, points: Points, faces: Faces, areas: Float[np.ndarray, " faces"]) -> "Samples":
        rng = np.random.default_rng(0)
        chosen = faces[np.sort(pick_by_weight(areas, SAMPLES, rng))]
        return cls(points_in(points[chosen], rng), unit(face_normals(points[chosen])), chosen[:, 0])


def are_holes(
    edges: Edges,
    points: Points,
    samples: Samples,
    piece: Int[np.ndarray, " points"],
    cut: Bool[np.ndarray, " points"],
    uncut: Bool[np.ndarray, " points"],
    body: FittedBody,
) -> Bool[np.ndarray, " edges"]:
    """Which open edges were left by cutting or by the scanner.

    The others are sleeves, hems, hair cards and the like, which lie over or under another surface.
    """
    loop, spans = Rims.of(edges).loop, edge_lengths(points, edges)
    # Where faces are wound against their neighbours, each edge between them seems to be open twice.
    _, which, repeats = np.unique(edge_keys(*edges.T), return_inverse=True, return_counts=True)
    holes = group_means(cut[edges].all(1), loop, spans) > 0.3
    meant = (repeats[which] > 1) | uncut[edges].all(1)
    meant |= _in_pairs(points, edges, loop, spans)
    if len(asked := np.flatnonzero(~holes & ~meant)):
        meant[asked] = _layered(points[edges[asked]].mean(1), piece[edges[asked, 0]], samples, piece, body)
    return holes | (group_means(meant, loop, spans) < LAYERED)


def _in_pairs(
    points: Points, edges: Edges, loop: np.ndarray, spans: np.ndarray
) -> Bool[np.ndarray, " edges"]:
    """Rims that mirror each other corner for corner, as an artist's do and a scanner's never."""
    corners, perimeters = np.bincount(loop), np.bincount(loop, spans)
    middles = summed(points[edges[:, 0]], loop, len(corners)) / corners[:, None]
    gaps, twin = cKDTree(middles).query(middles * [-1, 1, 1])
    alike = (corners[twin] == corners) & np.isclose(perimeters[twin], perimeters, rtol=0.05)
    return (
        alike & (gaps < MIRRORED_M) & (corners >= FEWEST_MIRRORED_CORNERS) & (twin != np.arange(len(twin)))
    )[loop]


def _layered(
    places: Points, own: np.ndarray, samples: Samples, piece: np.ndarray, body: FittedBody
) -> Bool[np.ndarray, " places"]:
    nearest = quick_tree(body.bare_rest).query(places)[1]
    up = body.rest_normals[nearest]
    down = body.bare_rest[nearest] - places
    down *= (dots(down, up) < 0)[:, None]
    steps = np.array(
        [*(up * height for height in PROBES_M), *(down * share for share in np.linspace(0.3, 1, 6))]
    )
    tree = quick_tree(samples.points)
    gaps, found = tree.query(places + steps, 3, distance_upper_bound=SAMPLE_REACH_M)
    found %= len(samples.points)
    apart = lengths(steps)[..., None] > OTHER_LAYER_M
    parallel = dots(samples.normals[found], up[:, None]) > 0.6
    others = np.isfinite(gaps) & ((piece[samples.vertex[found]] != own[:, None]) | apart & parallel)
    return others.any((0, 2)) | ~body.exposed[nearest]
