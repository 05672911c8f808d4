"""Which of the cut scan's openings are holes, and which an artist meant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.sampling import face_areas, face_normals, pick_by_weight, points_in
from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.rims import Rims, open_edges, rim_shares, tidied, unpaired
from odin_engine.rigging.triangles import (
    Edges,
    Faces,
    Points,
    edge_keys,
    edge_lengths,
    group_means,
    half_edges,
    mask_of,
    pieces,
    quick_tree,
    summed,
)

SAMPLE_AREA_M2, MOST_SAMPLES, SAMPLE_REACH_M = 4e-5, 80_000, 0.007
"""With a sample to so much surface, nearly every spot has one this near."""
PROBES_M = (-0.012, -0.004, 0.004, 0.012, 0.022, 0.035)
"""How far above a rim another layer is looked for. Below it, the search goes on down to the body."""
OTHER_LAYER_M = 0.018
"""A surface that is joined to the rim is another layer only if it is this far above or below."""
MOSTLY_CUT, MOSTLY_MEANT = 0.3, 0.5
"""A rim is a hole if cutting made the first share of it, and meant if the second lies on another layer."""
SCANNED = 0.75
"""Where this share of a piece's rims are holes, a scanner made it, and the rest are holes too. Where
most of all the rims were meant, an artist made the mesh, and only its main piece can have holes."""
RAGGED_M = 2.0
"""A figure with holes of so long a rim is a raw scan, which nobody has added layers to."""
PINHOLE_M = 0.05
"""The rim of a triangle or two."""
MIRRORED_M, FEWEST_MIRRORED_CORNERS, LONGEST_MIRRORED_M = 0.02, 8, 0.25
"""Two rims are twins if they are this near to mirroring each other. Smaller ones could be so by chance, and
those longer than an eye's are soles or stumps."""
PATCHWORK_M, OVERLAP_M = 0.3, 0.009
"""If more cut than the first runs into jagged rims, a scanner left the mesh, perhaps in pieces that overlap.
They are trimmed to the second from each other, and every rim is a hole."""
SHARP, JAGGED = 0.2, 0.28
"""Rims are jagged if they turn to a cosine under the first at this share of their corners. An artist's do at
a fifth or fewer, and a scanner's at over a third."""
SMALLEST_ISLAND_M2 = 0.001
"""A few faces adrift in a hole are in the way of its patch."""


@dataclass(frozen=True)
class FaceSamples:
    points: Points
    normals: Points
    vertex: Int[np.ndarray, " points"]
    """A corner of the face that each lies on."""

    @classmethod
    def of(cls, points: Points, faces: Faces, areas: Float[np.ndarray, " faces"]) -> "FaceSamples":
        rng, count = np.random.default_rng(0), min(int(areas.sum() / SAMPLE_AREA_M2) + 1, MOST_SAMPLES)
        chosen = faces[np.sort(pick_by_weight(areas, count, rng))]
        return cls(points_in(points[chosen], rng), unit(face_normals(points[chosen])), chosen[:, 0])

    def only(self, kept: Bool[np.ndarray, " points"]) -> "FaceSamples":
        return FaceSamples(self.points[kept], self.normals[kept], self.vertex[kept])


@dataclass(frozen=True)
class Holes:
    kept: Bool[np.ndarray, " faces"]
    """The faces that are left around them."""
    edges: Edges
    samples: FaceSamples
    """Of the kept faces."""

    def rim_points(self, points: Points) -> Points:
        """Along the edges, about twice as close as the samples."""
        counts = (2 * edge_lengths(points, self.edges) / SAMPLE_REACH_M).astype(int) + 1
        edge = np.repeat(np.arange(len(counts)), counts)
        shares = ((np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]) / counts[edge])[:, None]
        return points[self.edges[edge, 0]] * (1 - shares) + points[self.edges[edge, 1]] * shares


@dataclass(frozen=True)
class _Openings:
    """The open edges, with what tells who made them: the cut, a scanner or an artist."""

    points: Points
    edges: Edges
    at_cut: Bool[np.ndarray, " points"]
    own: Bool[np.ndarray, " edges"]
    """In rims that the scan had before the cut."""
    barred: Bool[np.ndarray, " edges"]

    @classmethod
    def of(cls, points: Points, edges: Edges, at_cut: np.ndarray, uncut: np.ndarray) -> "_Openings":
        own = rim_shares(at_cut[edges].all(1), points, edges) <= MOSTLY_CUT
        return cls(points, edges, at_cut, own, _barred(points, edges, uncut))

    @cached_property
    def spans(self) -> Float[np.ndarray, " edges"]:
        """The lengths of the scan's own."""
        return edge_lengths(self.points, self.edges) * self.own

    @cached_property
    def are_jagged(self) -> bool:
        headings = unit(self.points[self.edges[:, 1]] - self.points[self.edges[:, 0]])
        return bool(np.mean(dots(headings, headings[Rims.of(self.edges).following]) < SHARP) > JAGGED)

    @property
    def is_patchwork(self) -> bool:
        return self.spans @ (self.at_cut[self.edges].all(1) & ~self.barred) > PATCHWORK_M and self.are_jagged

    @property
    def is_modelled(self) -> bool:
        return self.spans.sum() > RAGGED_M and not self.are_jagged


def find_holes(
    points: Points, faces: Faces, kept: Bool[np.ndarray, " faces"], uncut: np.ndarray, body: FittedBody
) -> Holes:
    """At rest. The holes' rims are tidied, and islands within them are dropped."""
    count, kept, areas = len(points), kept.copy(), face_areas(points, faces)
    edges, samples = open_edges(faces[kept], count), FaceSamples.of(points, faces[kept], areas[kept])
    if not len(edges):
        return Holes(kept, edges, samples)

    at_hole = mask_of(faces[~kept], count)
    if not at_hole[edges].all():
        piece = pieces(faces[kept], count)
        sizes = np.bincount(piece[faces[kept, 0]], areas[kept], count)
        openings = _Openings.of(points, edges, at_hole, uncut)
        if openings.is_patchwork:
            kept[kept] = ~_overlapping(points, faces[kept], samples, sizes[piece]) | uncut[faces[kept, 0]]
            edges, samples = open_edges(faces[kept], count), FaceSamples.of(points, faces[kept], areas[kept])
            at_hole[edges[~_barred(points, edges, uncut)]] = True
        else:
            at_hole[edges[_are_holes(openings, uncut, samples, piece, sizes, body)]] = True
    untidy = kept.copy()
    kept[kept] = tidied(faces[kept], at_hole & ~uncut, edges)
    at_hole[faces[untidy & ~kept]] = True
    edges = unpaired(np.vstack([edges, half_edges(faces[untidy & ~kept])]))
    edges = edges[rim_shares(at_hole[edges].all(1), points, edges) > MOSTLY_CUT]

    piece = pieces(faces[kept], count)
    small = np.bincount(piece[faces[kept, 0]], areas[kept], count) < SMALLEST_ISLAND_M2
    adrift = (small & mask_of(piece[at_hole], count) & ~mask_of(piece[uncut], count))[piece]
    kept &= ~adrift[faces[:, 0]]
    return Holes(kept, edges[~adrift[edges[:, 0]]], samples.only(~adrift[samples.vertex]))


def _barred(points: Points, edges: Edges, uncut: Bool[np.ndarray, " points"]) -> Bool[np.ndarray, " edges"]:
    """The edges of rims that are never closed."""
    # Where faces are wound against their neighbours, each edge between them seems to be open twice.
    _, which, repeats = np.unique(edge_keys(*edges.T), return_inverse=True, return_counts=True)
    return rim_shares((repeats[which] > 1) | uncut[edges].all(1), points, edges) >= MOSTLY_MEANT


def _overlapping(
    points: Points, faces: Faces, samples: FaceSamples, sizes: Float[np.ndarray, " points"]
) -> Bool[np.ndarray, " faces"]:
    """The faces that lie on a larger piece. `sizes` are of each point's piece."""
    corners = points[faces]
    gaps, found = quick_tree(samples.points).query(corners.mean(1), 10, distance_upper_bound=OVERLAP_M)
    found %= len(samples.points)
    alike = dots(samples.normals[found], unit(face_normals(corners))[:, None]) > 0.6
    return (np.isfinite(gaps) & alike & (sizes[samples.vertex[found]] > sizes[faces[:, :1]])).any(1)


def _are_holes(
    openings: _Openings,
    uncut: Bool[np.ndarray, " points"],
    samples: FaceSamples,
    piece: Int[np.ndarray, " points"],
    sizes: Float[np.ndarray, " pieces"],
    body: FittedBody,
) -> Bool[np.ndarray, " edges"]:
    """The open edges that the scanner left."""
    points, edges, own, spans = openings.points, openings.edges, openings.own, openings.spans
    meant = openings.barred | _in_pairs(points, edges)
    meant[own & ~meant] = _layered(points, edges[own & ~meant], samples, piece, body)
    unmeant = rim_shares(meant, points, edges) < MOSTLY_MEANT

    rim_piece = piece[edges[:, 0]]
    unmeant |= group_means(unmeant, rim_piece, spans) > SCANNED
    is_main = sizes[rim_piece] > SCANNED * sizes.sum()
    if spans @ (unmeant & is_main) > RAGGED_M:
        # Crumbs of a raw scan lie over its surface as cards do, but they are smaller.
        unmeant |= (sizes[rim_piece] < SMALLEST_ISLAND_M2) | (spans @ unmeant > SCANNED * spans.sum())
    elif spans @ ~unmeant > MOSTLY_MEANT * spans.sum():
        unmeant &= is_main
    # What had to be cut was fused by a scanner, and its pinholes are nobody's design.
    loop = Rims.of(edges).loop
    pinholes = (np.bincount(loop, spans)[loop] < PINHOLE_M) & ~uncut[edges[:, 0]]
    # A modelled character's stitches are as small, but they are many, and pieces of their own.
    pinholes &= is_main | (not openings.is_modelled)
    return unmeant & ~openings.barred | openings.at_cut.any() & pinholes


def _in_pairs(points: Points, edges: Edges) -> np.ndarray:
    """The edges of rims that mirror each other corner for corner, as an artist's do and a scanner's never."""
    loop = Rims.of(edges).loop
    corners, perimeters = np.bincount(loop), np.bincount(loop, edge_lengths(points, edges))
    middles = summed(points[edges[:, 0]], loop, len(corners)) / corners[:, None]
    gaps, twin = quick_tree(middles).query(middles * [-1, 1, 1])
    alike = (corners[twin] == corners) & np.isclose(perimeters[twin], perimeters, rtol=0.05)
    alike &= (gaps < MIRRORED_M) & (corners >= FEWEST_MIRRORED_CORNERS) & (twin != np.arange(len(twin)))
    return (alike & (perimeters < LONGEST_MIRRORED_M))[loop]


def _layered(
    points: Points, edges: Edges, samples: FaceSamples, piece: np.ndarray, body: FittedBody
) -> np.ndarray:
    """The edges that lie over or under another surface, as a sleeve's do, or in the mouth."""
    middles, tree = points[edges].mean(1), quick_tree(samples.points)
    nearest = quick_tree(body.bare_rest).query(middles)[1]
    up = body.rest_normals_and_areas[0][nearest]
    # From a little way onto the rim's own surface, or the fragment beside it would count as a layer.
    places = middles + SAMPLE_REACH_M * unit(np.cross(points[edges[:, 1]] - points[edges[:, 0]], up))
    down = body.bare_rest[nearest] - middles
    down *= (dots(down, up) < 0)[:, None]
    steps = np.array([*(up * rise for rise in PROBES_M), *(down * share for share in np.linspace(0.3, 1, 6))])
    gaps, found = tree.query(places + steps, 3, distance_upper_bound=SAMPLE_REACH_M)
    found %= len(samples.points)
    stacked = (lengths(steps)[..., None] > OTHER_LAYER_M) & (dots(samples.normals[found], up[:, None]) > 0.6)
    others = np.isfinite(gaps) & (stacked | (piece[samples.vertex[found]] != piece[edges[:, :1]]))
    return others.any((0, 2)) | ~body.exposed[nearest]
