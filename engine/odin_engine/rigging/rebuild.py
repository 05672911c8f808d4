"""Closing the cut scan at rest, and giving what is new its weights and its look."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.spatial import cKDTree

from odin_engine.geometry.sampling import face_normals
from odin_engine.rigging.cut import Cut
from odin_engine.rigging.filling import fill
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.holes import Samples, are_holes
from odin_engine.rigging.paint import donors, lenders
from odin_engine.rigging.patches import uncovered_patches
from odin_engine.rigging.rims import open_edges, tidied
from odin_engine.rigging.skinning import Joints, Weights, dense, strongest
from odin_engine.rigging.triangles import (
    Edges,
    Faces,
    Points,
    components,
    dots,
    edge_lengths,
    lengths,
    mask_of,
    normals_and_areas,
    quick_tree,
    ramp,
)

SMALLEST_ISLAND_M2 = 0.001
"""Trimming can leave a few faces adrift in a hole. Anything this small is one of those."""
BARE_LIFT_M = (0.015, 0.005)
"""A patch lifted by the first is cloth, and is smooth. One lifted by the second is skin, with its anatomy."""
WEIGHT_TRUST, CORRECTION_FADE = 0.3, 0.01
"""Per vertex: weights become the body's within a few edges of a seam, and the correction fades in ten."""
SNAP_M, SNAP_TRUST = 0.012, 20
"""In the scanned pose, a new vertex this near the surface that it replaces lies on it, this firmly."""


@dataclass(frozen=True)
class SkinnedMesh:
    """In the working frame, with its vertices welded and its faces outward."""

    rest: Points
    correction: Points
    joints: Joints
    weights: Weights
    faces: Faces


@dataclass(frozen=True)
class Rebuilt:
    mesh: SkinnedMesh
    """The scan's vertices and then the new ones. Its faces are only the new ones."""
    kept: Bool[np.ndarray, " faces"]
    """Of the scan's."""
    donors: Int[np.ndarray, " new"]

    @classmethod
    def of_nothing(cls, scan: SkinnedMesh, kept: Bool[np.ndarray, " faces"]) -> "Rebuilt":
        return cls(replace(scan, faces=scan.faces[:0]), kept, np.empty(0, int))


def rebuild(
    scan: SkinnedMesh,
    scanned: Points,
    was_person: Bool[np.ndarray, " faces"],
    kept: Bool[np.ndarray, " faces"],
    uncut: Bool[np.ndarray, " points"],
    body: FittedBody,
    plan: Cut,
    lying_on: Int[np.ndarray, " verts"],
    colours: Float[np.ndarray, "points 3"],
) -> Rebuilt:
    count, kept, names = len(scan.rest), kept.copy(), len(body.joint_names)
    kept[kept] = tidied(scan.faces[kept], mask_of(scan.faces[~kept], count) & ~uncut)
    cut, faces = mask_of(scan.faces[~kept], count), scan.faces[kept]
    piece = components(np.vstack([faces[:, :2], faces[:, 1:]]), count)
    areas = lengths(face_normals(scan.rest.astype(np.float32)[faces])) / 2
    adrift = (np.bincount(piece[faces[:, 0]], areas, count) < SMALLEST_ISLAND_M2) & mask_of(
        piece[cut & ~uncut], count
    )
    kept[kept] = staying = ~adrift[piece[faces[:, 0]]]
    faces, areas = faces[staying], areas[staying]

    edges = open_edges(faces, count)
    if len(edges):
        samples = Samples.of(scan.rest, faces, areas)
        edges = edges[are_holes(edges, scan.rest, samples, piece, cut, uncut, body)]
    if not len(edges):
        return Rebuilt.of_nothing(scan, kept)

    sides = (body.leg_sides(np.eye(names))[scan.joints] * scan.weights).sum(1)
    replaced = plan.replaced
    patches = uncovered_patches(body, samples, sides[samples.vertex], _along(scan.rest, edges), replaced)
    columns = [patches.points, body.leg_sides(body.weights), ramp(patches.lifts, *BARE_LIFT_M), body.weights]
    filling = fill(scan.rest, faces, edges, sides, np.column_stack(columns), patches.faces)

    own, known = filling.own, len(filling.own)
    on_patch = filling.on_patch[known:]
    inside = filling.on_patch & ~mask_of(
        filling.faces[~filling.on_patch[filling.faces].all(1)], len(filling.points)
    )
    points = filling.faired(inside * filling.carried[:, 0])
    rest, correction = scan.rest.copy(), scan.correction.copy()
    correction[own] += rest[own] - points[:known]
    rest[own] = points[:known]

    own_weights = dense(scan.joints[own], scan.weights[own], names)
    joints, weights = strongest(
        filling.continued(own_weights, filling.carried[known:, 1:], WEIGHT_TRUST * on_patch)
    )
    carried = filling.continued(correction[own], 0.0, np.where(on_patch, CORRECTION_FADE, 0))
    posed = body.pose.posed(points[known:] + carried, joints, weights)
    normals = normals_and_areas(np.vstack([scanned[own], posed]), filling.faces)[0][known:]
    steps, trust = _steps_to(scanned, scan.faces[was_person & ~kept], posed, normals)
    exact, weights = body.pose.unposed(posed + steps, joints, weights)
    corrections = carried + filling.continued(
        np.zeros((known, 3)), exact - points[known:] - carried, trust + 0.02
    )
    spot = cKDTree(patches.points).query(filling.points[known:])[1]
    lent = np.where(on_patch, lenders(body, patches.covering, lying_on, plan.lost_hands, colours)[spot], -1)
    mesh = SkinnedMesh(
        np.vstack([rest, points[known:]]),
        np.vstack([correction, corrections]),
        np.vstack([scan.joints, joints]),
        np.vstack([scan.weights, weights]),
        filling.faces_after(count),
    )
    return Rebuilt(mesh, kept, donors(filling, colours, lent, body.hands[plan.lost_hands].any(0)[spot]))


def _steps_to(scanned: Points, faces: Faces, posed: Points, normals: Points) -> tuple[Points, np.ndarray]:
    """The way from each new vertex to the scan's dropped faces that it stands for, and how sure that is."""
    if not len(faces):
        return np.zeros_like(posed), np.zeros(len(posed))
    samples = Samples.of(scanned, faces, lengths(face_normals(scanned[faces])))
    tree = quick_tree(np.hstack([samples.points, SNAP_M / 2 * samples.normals]))
    gaps, found = tree.query(
        np.hstack([posed, SNAP_M / 2 * normals]), eps=0.2, distance_upper_bound=2 * SNAP_M
    )
    found %= len(samples.points)
    away, facing = samples.points[found] - posed, samples.normals[found]
    steps = dots(away, facing)[:, None] * facing
    trust = ramp(gaps.clip(max=1), 2 * SNAP_M, SNAP_M) * ramp(dots(facing, normals), 0.3, 0.7)
    trust *= ramp(lengths(away - steps), SNAP_M / 2, SNAP_M / 4)
    return steps * (trust > 0.01)[:, None], SNAP_TRUST * trust


def _along(points: Points, edges: Edges) -> Points:
    """Points on the edges, at most 4 mm apart."""
    counts = (edge_lengths(points, edges) / 0.004).astype(int) + 1
    edge = np.repeat(np.arange(len(edges)), counts)
    shares = ((np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]) / counts[edge])[:, None]
    return points[edges[edge, 0]] * (1 - shares) + points[edges[edge, 1]] * shares
