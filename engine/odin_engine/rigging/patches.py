"""The parts of the body that the scan does not cover, lifted to meet the clothes around them."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import cKDTree

from odin_engine.geometry.components import components
from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.cut import Cut
from odin_engine.rigging.fitted import LEGS_APART_M, FittedBody
from odin_engine.rigging.graph import STRENGTH
from odin_engine.rigging.holes import FaceSamples
from odin_engine.rigging.rims import open_edges, tidied
from odin_engine.rigging.soles import shod
from odin_engine.rigging.triangles import (
    Faces,
    Points,
    all_corners,
    half_edges,
    laplacian,
    neighbours_mean,
    quick_tree,
    screened,
)

NORMAL_REACH_M = 0.015
"""In a match, normals at a right angle count as about this much distance."""
RIM_BAND_M, MARGIN_M = 0.012, 0.008
"""Samples within the first of a rim stand for it. A patch keeps the second clear, for the seam."""
LIFT_SMOOTHING_M, FIT_SMOOTHING_M = 0.03, 0.012
"""The body is first lifted along its normals, which keeps a limb round, and then drawn onto the scan."""
LIFT_REACH_M = 0.3
"""A missing limb narrows from its sleeve to the bare body over about this length."""
OTHER_LEG_M = 0.9 * LEGS_APART_M
"""A sample whose side differs by this much is the other leg's, and covers nothing of this one."""
SMALLEST_PATCH_M2 = 0.0008
"""A smaller hole is smoother for being spanned directly."""


@dataclass(frozen=True)
class BodyPatches:
    """In the numbering of the body's vertices."""

    points: Points
    faces: Faces
    lifts: Float[np.ndarray, " verts"]
    covering: Int[np.ndarray, " verts"]
    """The scan's vertex that lies over each, or -1."""


def uncovered_patches(
    body: FittedBody,
    samples: FaceSamples,
    sample_sides: Float[np.ndarray, " samples"],
    rim: Points,
    cut: Cut,
) -> BodyPatches:
    """`rim` is points along the holes."""
    count, edges = len(body.rest), body.edges
    normals, areas = body.rest_normals_and_areas
    rims = cKDTree(rim)
    from_rim = rims.query(samples.points, distance_upper_bound=RIM_BAND_M)[0]
    at_rim = np.isfinite(from_rim)
    features = np.column_stack([samples.points, NORMAL_REACH_M * samples.normals, sample_sides])
    trees = [quick_tree(rows) for rows in (features, features[at_rim])]
    sides = body.leg_sides(body.weights)

    def cover(points: Points) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each vertex's sample, whether that covers it, and how well it shows where the vertex belongs."""
        wanted = np.column_stack([points, NORMAL_REACH_M * normals, sides])
        (gap, sample), (rim_gap, _) = (tree.query(wanted, eps=0.2) for tree in trees)
        away, facing = points - samples.points[sample], samples.normals[sample]
        aside = lengths(away - dots(away, facing)[:, None] * facing)
        agreement = dots(facing, normals)
        beyond = (rim_gap < np.maximum(gap + RIM_BAND_M / 2, 1.2 * gap)) & (
            (aside > MARGIN_M) | (agreement < 0) | (lengths(away) > 0.03)
        )
        beyond |= cut.replaced | cut.missing | (abs(sample_sides[sample] - sides) > OTHER_LEG_M)
        trust = (
            ~beyond * body.exposed * ~at_rim[sample] * (agreement - 0.3).clip(0) / (1 + (aside / 0.012) ** 4)
        )
        return sample, ~beyond, trust

    membrane, clothed = laplacian(edges, STRENGTH, count), ~body.hands[cut.lost_hands].any(0)
    mean, rising = neighbours_mean(edges, count), normals
    for _ in range(6):
        rising = unit(mean @ rising)

    sample, _, trust = cover(body.rest)
    heights = dots(samples.points[sample] - body.bare_rest, rising)
    hold = trust + (LIFT_SMOOTHING_M / LIFT_REACH_M) ** 2
    lifts = screened(LIFT_SMOOTHING_M**2 * membrane, areas * hold + 1e-12, heights * trust / hold)
    # A sleeve keeps its width up to a new hand, and so ends in a cuff.
    lifts *= clothed * (mean @ clothed)
    points = body.bare_rest + lifts[:, None] * rising

    sample, _, trust = cover(points)
    facing = samples.normals[sample]
    steps = dots(samples.points[sample] - points, facing)[:, None] * facing
    hold = trust + (FIT_SMOOTHING_M / 0.06) ** 2
    points = points + screened(
        FIT_SMOOTHING_M**2 * membrane, areas * hold + 1e-12, steps * (trust / hold)[:, None]
    )

    sample, covered, trust = cover(points)
    bare = (~covered).astype(float)
    for _ in range(2):
        bare = (bare + 2 * mean @ bare) / 3
    bare = ((bare > 0.5) | cut.replaced) & ~cut.veiled
    bare &= ~shod(body, samples.points)
    bare &= np.isinf(rims.query(points, distance_upper_bound=MARGIN_M)[0])
    # Beside a sole, a strip with no inside would be sewn to itself, and stand out as a spike.
    inside = bare & (mean @ ~bare == 0)
    bare &= (mean @ inside > 0) | inside | ~body.feet.any(0)

    faces = body.faces[all_corners(bare, body.faces)]
    faces = faces[tidied(faces, np.ones(count, bool), open_edges(faces, count))]
    piece = components(half_edges(faces), count)
    faces = faces[np.bincount(piece, areas)[piece[faces[:, 0]]] > SMALLEST_PATCH_M2]
    # The wrist counts as cloth too, which rounds the cuff off.
    lifts = np.where(clothed, lifts, 3 * mean @ lifts)
    return BodyPatches(points, faces, lifts, np.where(trust > 0.1, samples.vertex[sample], -1))
