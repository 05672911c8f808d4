"""From a scan and its fit to a character: label, weight, un-pose, cut and rebuild."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from odin_engine.body.model import BodyModel
from odin_engine.rigging.blending import pose as moved
from odin_engine.rigging.cut import Cut, plan_cut
from odin_engine.rigging.dressing import clothed
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.ground import find_ground
from odin_engine.rigging.heels import levelled
from odin_engine.rigging.limbs import invented_limbs
from odin_engine.rigging.person import Person, find_person, points_lying_on
from odin_engine.rigging.rebuild import CutScan, Rebuilt, SkinnedMesh, rebuild
from odin_engine.rigging.scenery import scenery_of
from odin_engine.rigging.skinning import INFLUENCES, strongest
from odin_engine.rigging.skirt_weights import swayed
from odin_engine.rigging.soles import on_tiptoe
from odin_engine.rigging.triangles import (
    Points,
    all_corners,
    any_corner,
    edge_keys,
    half_edges,
    mask_of,
    quick_tree,
)
from odin_engine.rigging.unpose import unposing_motions
from odin_engine.rigging.weights import Transfer, transfer_weights
from odin_engine.rigging.welded import WeldedScan
from odin_engine.scan import Scan
from odin_engine.schema.binding import Binding, Character, Marks
from odin_engine.schema.results import Hypothesis

UNMARKED = Marks()
BARE = 0.75
"""A trunk that is less plainly clothed counts as bare. A nude statue's may reach a half."""


def bind_scan(scan: Scan, fit: Hypothesis, model: BodyModel, marks: Marks = UNMARKED) -> Binding:
    """Everything is solved on a graph of bounded size, and interpolated to the scan's vertices."""
    body = FittedBody.of(fit, model)
    welded = WeldedScan.of(scan, body)
    ground = find_ground(welded.graph, body)
    body = replace(body, invented=invented_limbs(body, ground))
    person = find_person(welded, body, ground, marks)
    fitted, body = body.pose, on_tiptoe(body, person.footing)
    transfer = transfer_weights(person.graph, body, person.rigid, person.uncut, person.lap_gown)
    motions = unposing_motions(transfer, body, person.rigid)
    node_rest = moved(motions, person.graph.places)
    lying_on = points_lying_on(person, body)
    clothes = clothed(body, lying_on, welded.colours)
    cut = plan_cut(
        person.graph,
        transfer,
        node_rest,
        welded.colours[person.point_of],
        body,
        person.on_scenery,
        person.footing.heights(person.graph.places, transfer.vertex),
        person.uncut | (person.rigid >= 0),
        is_bare=clothes < BARE,
    )

    mesh, staying = _interpolate(welded, person, transfer, motions, cut, body)
    whole = _unbridged(welded, person, transfer)
    if welded.is_mesh:
        uncut, kept = person.uncut[person.node_of] & person.members, whole & all_corners(staying, mesh.faces)
        cut_scan = CutScan(mesh, welded.points, welded.colours, uncut, whole, kept, lying_on, clothes)
        rebuilt = rebuild(cut_scan, cut, body, person.footing)
    else:
        rebuilt = Rebuilt.of_nothing(mesh, whole)
    mesh = _finished(rebuilt, welded, person, transfer, node_rest, body).corrected_for(fitted, body.pose)
    rebuilt = replace(rebuilt, mesh=mesh)

    stays_put = ~person.members
    if marks.elsewhere is not None:
        stays_put[welded.point_of[marks.elsewhere.astype(bool)]] = False
    rows, face_kept = welded.point_of, (whole | ~any_corner(person.members, welded.faces))[welded.face_of]
    return Binding(
        *(mesh.joints[rows], mesh.weights[rows], body.size * (mesh.rest + mesh.correction)[rows]),
        *(scan.faces[face_kept], face_kept),
        character=_character_of(welded, person, rebuilt, body),
        scenery=scenery_of(welded, stays_put, body),
    )


def _interpolate(
    scan: WeldedScan, person: Person, transfer: Transfer, motions: np.ndarray, cut: Cut, body: FittedBody
) -> tuple[SkinnedMesh, Bool[np.ndarray, " points"]]:
    """The scan at rest, with its scenery on the pelvis; and which of its points the cut leaves."""
    points, pose, members = scan.points, body.pose, np.flatnonzero(person.members)
    joints = np.tile(np.arange(INFLUENCES, dtype=np.int16), (len(points), 1))
    weights, staying = (joints == 0).astype(np.float32), np.zeros(len(points), bool)
    rest, correction = (points - pose.joints[0]) @ pose.turns[0] + pose.rest_joints[0], np.zeros_like(points)
    values = np.column_stack([cut.clearances, motions.reshape(-1, 12), transfer.weights])
    nodes = person.node_of[members]
    for chunk, blend in transfer.joined.interpolated(values, points[members], nodes):
        rows, rigid = members[chunk], person.rigid[nodes[chunk]]
        blend[rigid >= 0] = values[nodes[chunk][rigid >= 0]]
        joints[rows], shares = strongest(blend[:, 13:])
        exact, weights[rows] = pose.unposed(points[rows], joints[rows], shares)
        rest[rows], staying[rows] = moved(blend[:, 1:13].reshape(-1, 3, 4), points[rows]), blend[:, 0] > 0
        correction[rows] = exact - rest[rows]
    return SkinnedMesh(rest, correction, joints, weights, scan.faces), staying


def _finished(
    rebuilt: Rebuilt,
    scan: WeldedScan,
    person: Person,
    transfer: Transfer,
    node_rest: Points,
    body: FittedBody,
) -> SkinnedMesh:
    """The closed mesh, with level feet and with a skirt's own weights."""
    mesh, new = rebuilt.mesh, rebuilt.mesh.rest[len(scan.points) :]
    kept = mask_of(scan.faces[rebuilt.kept], len(scan.points)) if scan.is_mesh else person.members
    mesh = levelled(mesh, person.members, kept, body)
    if not transfer.skirt.sway:
        return mesh
    node_of = np.concatenate(
        [np.where(person.members, person.node_of, -1), quick_tree(node_rest).query(new)[1]]
    )
    free = (node_of >= 0) & (person.rigid[node_of] < 0)
    return swayed(mesh, free, transfer.skirt.shares[node_of], transfer.skirt.sway, body)


def _unbridged(scan: WeldedScan, person: Person, transfer: Transfer) -> Bool[np.ndarray, " faces"]:
    """The person's faces that cross no bridge."""
    whole, bridges = all_corners(person.members, scan.faces), person.graph.edges[transfer.bridges]
    at_bridge = mask_of(bridges, len(person.graph))[person.node_of]
    suspects = np.flatnonzero(whole & any_corner(at_bridge, scan.faces))
    keys = edge_keys(*half_edges(person.node_of[scan.faces[suspects]]).T)
    whole[suspects] = ~np.isin(keys, edge_keys(*bridges.T)).reshape(-1, 3).any(1)
    return whole


def _character_of(scan: WeldedScan, person: Person, rebuilt: Rebuilt, body: FittedBody) -> Character:
    mesh, colours = rebuilt.mesh, scan.scan.colours
    part = scan.numbered(person.members, rebuilt.kept, mesh.faces, rebuilt.donors)
    return Character(
        rest=body.size * mesh.rest[part.rows],
        correction=body.size * mesh.correction[part.rows],
        joints=mesh.joints[part.rows],
        weights=mesh.weights[part.rows],
        faces=part.faces,
        source=part.source,
        face_source=part.face_source,
        donor=part.donor,
        colours=None if colours is None else colours[part.donor],
    )
