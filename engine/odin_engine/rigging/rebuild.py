"""Closing the cut scan at rest, and giving what is new its weights, its correction and its look."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.components import components
from odin_engine.geometry.sampling import face_areas
from odin_engine.geometry.vectors import dots, lengths
from odin_engine.rigging.blending import dense
from odin_engine.rigging.cut import Cut
from odin_engine.rigging.dressing import dressed, skirted
from odin_engine.rigging.filling import Filling, fill
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.holes import FaceSamples, find_holes
from odin_engine.rigging.paint import donors, lenders
from odin_engine.rigging.patches import uncovered_patches
from odin_engine.rigging.skinning import Joints, Pose, Weights, strongest
from odin_engine.rigging.soles import Footing
from odin_engine.rigging.triangles import Faces, Points, half_edges, normals_and_areas, quick_tree, ramp

BARE_LIFT_M = (0.015, 0.005)
"""A patch lifted by the first is cloth, and is smooth. One lifted by the second is skin, with its anatomy."""
WEIGHT_TRUST, CORRECTION_FADE = 0.3, 0.015
"""Per vertex: weights become the body's within a few edges of a seam, and the correction fades in ten."""
SNAP_M, SNAP_TRUST = 0.025, 15
"""In the scanned pose, a new vertex this near the surface that it replaces lies on it, this firmly."""
HAND_SNAP_M, SEEN_LUMP = 0.01, 0.6
"""A new hand moves less far onto the lump that it replaces, or its fingers would crumple; and not at all
unless this share of it showed."""
LEAST_SOLE_M2 = (2e-4, 1e-3)
"""Between these areas a hole under a foot comes to get a sole. A smaller one would grow a spike."""


@dataclass(frozen=True)
class SkinnedMesh:
    """In the working frame, with its vertices welded and its faces outward."""

    rest: Points
    correction: Points
    joints: Joints
    weights: Weights
    faces: Faces

    def corrected_for(self, pose: Pose, before: Pose) -> "SkinnedMesh":
        """Lying in this pose where it did in that one."""
        rows = np.flatnonzero(dots((pose.turns != before.turns).any((1, 2))[self.joints], self.weights))
        rest, joints = self.rest[rows], self.joints[rows]
        correction, weights = self.correction.copy(), self.weights.copy()
        scanned = before.posed(rest + correction[rows], joints, weights[rows])
        exact, weights[rows] = pose.unposed(scanned, joints, weights[rows])
        correction[rows] = exact - rest
        return replace(self, correction=correction, weights=weights)


@dataclass(frozen=True)
class CutScan:
    mesh: SkinnedMesh
    scanned: Points
    colours: Float[np.ndarray, "points 3"]
    uncut: Bool[np.ndarray, " points"]
    whole: Bool[np.ndarray, " faces"]
    """The person's faces that cross no bridge."""
    kept: Bool[np.ndarray, " faces"]
    """Those of them that the cut leaves."""
    lying_on: Int[np.ndarray, " verts"]
    """For each vertex of the body, a point that showed it before the cut, or -1."""
    clothed: float
    """From 0, for a bare trunk, to 1."""


@dataclass(frozen=True)
class Rebuilt:
    mesh: SkinnedMesh
    """The scan's vertices and then the new ones. Its faces are only the new ones."""
    kept: Bool[np.ndarray, " faces"]
    """Of the scan's."""
    donors: Int[np.ndarray, " new"]

    @classmethod
    def of_nothing(cls, mesh: SkinnedMesh, kept: Bool[np.ndarray, " faces"]) -> "Rebuilt":
        return cls(replace(mesh, faces=mesh.faces[:0]), kept, np.empty(0, int))


def rebuild(scan: CutScan, cut: Cut, body: FittedBody, footing: Footing) -> Rebuilt:
    mesh, joint_count = scan.mesh, len(body.joint_names)
    holes = find_holes(mesh.rest, mesh.faces, scan.kept, scan.uncut, body)
    if not len(holes.edges):
        return Rebuilt.of_nothing(mesh, holes.kept)

    sides = dots(body.leg_sides(np.eye(joint_count))[mesh.joints], mesh.weights)
    patches = uncovered_patches(
        body, holes.samples, sides[holes.samples.vertex], holes.rim_points(mesh.rest), cut
    )
    columns = [patches.points, body.leg_sides(body.weights), ramp(patches.lifts, *BARE_LIFT_M), body.weights]
    filling = fill(
        mesh.rest, mesh.faces[holes.kept], holes.edges, sides, np.column_stack(columns), patches.faces
    )
    own, on_patch = filling.own, filling.on_patch
    spot = quick_tree(patches.points).query(filling.points[len(own) :])[1]
    places = filling.faired(filling.carried[:, 0])
    is_new = np.arange(len(places)) >= len(own)
    if cut.hem_m is not None:
        places = skirted(places, filling.faces, is_new, holes.samples.points, cut.hem_m, body)
    if scan.clothed:
        places += scan.clothed * (dressed(places, filling.faces, is_new, body) - places)
    collar, rest = np.split(places, [len(own)])

    own_weights = dense(mesh.joints[own], mesh.weights[own], joint_count)
    joints, weights = strongest(
        filling.continued(own_weights, filling.carried[:, 1:], WEIGHT_TRUST * on_patch)
    )
    own_correction = mesh.correction[own] + mesh.rest[own] - collar
    correction = filling.continued(own_correction, 0.0, CORRECTION_FADE * on_patch)
    new = SkinnedMesh(rest, correction, joints, weights, filling.faces_after(len(mesh.rest)))
    new = _soled(scan.scanned, new, spot, filling, footing, body.pose)
    reach = np.full(len(body.rest), SNAP_M)
    for hand in body.hands[cut.lost_hands]:
        was_seen = np.average(scan.lying_on[hand] >= 0, weights=body.areas[hand]) > SEEN_LUMP
        reach[hand] = HAND_SNAP_M if was_seen else 1e-6
    new = _laid_on(scan.scanned, mesh.faces[scan.whole & ~holes.kept], new, reach[spot], filling, body.pose)
    whole = SkinnedMesh(
        rest=np.vstack([mesh.rest, new.rest]),
        correction=np.vstack([mesh.correction, new.correction]),
        joints=np.vstack([mesh.joints, new.joints]),
        weights=np.vstack([mesh.weights, new.weights]),
        faces=new.faces,
    )
    whole.rest[own], whole.correction[own] = collar, own_correction

    lent = np.where(
        on_patch, lenders(body, patches.covering, scan.lying_on, cut.lost_hands, scan.colours)[spot], -1
    )
    in_hands = body.hands[cut.lost_hands].any(0)[spot] & filling.within_patch
    return Rebuilt(whole, holes.kept, donors(filling, scan.colours, lent, in_hands))


def _as_scanned(
    scanned: Points, new: SkinnedMesh, filling: Filling, pose: Pose
) -> tuple[Points, Points, Float[np.ndarray, " new"]]:
    """The new vertices in the scanned pose, with their normals and areas."""
    posed, known = pose.posed(new.rest + new.correction, new.joints, new.weights), len(filling.own)
    normals, areas = normals_and_areas(np.vstack([scanned[filling.own], posed]), filling.faces)
    return posed, normals[known:], areas[known:]


def _soled(
    scanned: Points, new: SkinnedMesh, spot: np.ndarray, filling: Filling, footing: Footing, pose: Pose
) -> SkinnedMesh:
    """With what spans the underside of a foot brought down to the floor."""
    posed, normals, areas = _as_scanned(scanned, new, filling, pose)
    steps, shares = footing.soles(posed, normals, spot)
    if not shares.any():
        return new
    hole = components(half_edges(filling.faces), len(filling.points))[len(filling.own) :]
    steps *= (~filling.on_patch * ramp(np.bincount(hole, shares * areas)[hole], *LEAST_SOLE_M2))[:, None]
    turns = pose.blended_turns(dense(new.joints, new.weights, len(pose.joints)))
    wanted = np.einsum("nba,nb->na", turns, steps) * (shares > 0)[:, None]
    trust = SNAP_TRUST * shares**2 + filling.on_patch + CORRECTION_FADE
    return replace(new, rest=new.rest + filling.continued(np.zeros((len(filling.own), 3)), wanted, trust))


def _laid_on(
    scanned: Points, dropped: Faces, new: SkinnedMesh, reach: np.ndarray, filling: Filling, pose: Pose
) -> SkinnedMesh:
    """The new vertices, corrected to lie on the dropped faces that they replace, in the scanned pose."""
    if not len(dropped):
        return new
    known, samples = len(filling.own), FaceSamples.of(scanned, dropped, 4 * face_areas(scanned, dropped))
    posed, normals, _ = _as_scanned(scanned, new, filling, pose)
    tree = quick_tree(np.hstack([samples.points, SNAP_M / 2 * samples.normals]))
    gaps, found = tree.query(
        np.hstack([posed, SNAP_M / 2 * normals]), eps=0.2, distance_upper_bound=2 * SNAP_M
    )
    found %= len(samples.points)
    away, facing = samples.points[found] - posed, samples.normals[found]
    steps = dots(away, facing)[:, None] * facing
    trust = ramp(gaps.clip(max=1), 2 * SNAP_M, SNAP_M) * ramp(dots(facing, normals), 0.3, 0.7)
    trust *= ramp(lengths(away - steps), SNAP_M / 2, SNAP_M / 4) * ramp(lengths(steps) / reach, 1, 0.5) ** 2

    exact, weights = pose.unposed(posed + steps * (trust > 0.01)[:, None], new.joints, new.weights)
    wanted = exact - new.rest - new.correction
    further = filling.continued(np.zeros((known, 3)), wanted, SNAP_TRUST * trust + CORRECTION_FADE)
    return replace(new, correction=new.correction + further, weights=weights)
