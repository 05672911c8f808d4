"""From a fit to weights and a rest pose for every vertex of the scan."""

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_matrix, identity
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import PART_NAMES, part_of
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.rigging.graph import Graph, adjacency, build_graph, edges_of
from odin_engine.rigging.ground import on_ground, standing_apart
from odin_engine.rigging.transfer import Donor, transfer_weights
from odin_engine.scan import Scan
from odin_engine.schema.binding import Binding, Character, Marks, Scenery
from odin_engine.schema.results import Hypothesis

UNMARKED = Marks()
INFLUENCES = 4
POINTS_AT_ONCE = 2**15
LEAST_VOLUME = 0.2
"""Blending two joints that are folded together flattens space, and undoing that would throw a vertex far."""


def donor_of(fit: Hypothesis, body: BodyModel, size: float) -> Donor:
    exposed = (body.areas > 0).cpu().numpy()
    places = (fit.vertices - fit.joints[0]) / size
    normals = vertex_normals(torch.tensor(places), body.faces.cpu()).numpy()
    looseness = np.linalg.norm(fit.offsets, axis=1) * fit.scale / size
    columns = places, normals, body.template.cpu().numpy(), looseness, body.weights.cpu().numpy()
    owner = columns[-1].argmax(1)
    in_arms = np.array(["arm" in PART_NAMES[part_of(name)] for name in body.joint_names])[owner]
    in_hands = in_arms & (owner >= body.joint_names.index("left_wrist"))
    return Donor(*(column[exposed] for column in (*columns, in_arms, in_hands)))


def strongest(weights: Float[Tensor, "points joints"]) -> tuple[np.ndarray, np.ndarray]:
    """Four joints and their weights. Taking the fifth weight off them lets a joint leave without a crease."""
    top = weights.clamp_min(0).topk(INFLUENCES + 1)
    kept = top.values[:, :-1] - top.values[:, -1:]
    kept[:, 0] += 1e-6
    return top.indices[:, :-1].numpy(), (kept / kept.sum(1, keepdim=True)).numpy()


def interpolated(
    points: Float[np.ndarray, "points 3"],
    graph: Graph,
    bridges: Bool[np.ndarray, " edges"],
    weights: np.ndarray,
) -> tuple[Int[np.ndarray, "points 4"], Float[np.ndarray, "points 4"]]:
    """Each point blends its own node with those linked to it, by distance."""
    count = len(weights)
    around = adjacency(graph.edges[~bridges], graph.strengths[~bridges], count) + identity(
        count, format="csr"
    )
    weights, found = weights.astype(np.float32), []
    for start in range(0, len(points), POINTS_AT_ONCE):
        chunk = slice(start, start + POINTS_AT_ONCE)
        rows = around[graph.node_of[chunk]]
        gaps = np.repeat(points[chunk], np.diff(rows.indptr), 0) - graph.places[rows.indices]
        kernel = np.exp(-2.5 * np.einsum("ni,ni->n", gaps, gaps) / graph.cell**2).astype(np.float32)
        blend = csr_matrix((kernel, rows.indices, rows.indptr), rows.shape) @ weights
        found.append(strongest(torch.from_numpy(blend / blend.sum(1, keepdims=True))))
    return np.vstack([joints for joints, _ in found]), np.vstack([shares for _, shares in found])


def unposed(points: np.ndarray, joints: np.ndarray, weights: np.ndarray, fit: Hypothesis) -> np.ndarray:
    """The places that skin to `points`. Sharpens `weights` in place where skinning could not be undone."""
    turns = fit.joint_frames[:, :3, :3]
    shifts = fit.joints - fit.joints[0] - np.einsum("jab,jb->ja", turns, fit.rest_joints)
    affine = np.concatenate([turns, shifts[..., None]], 2)
    blend = np.einsum("nk,nkab->nab", weights, affine[joints])
    while len(flat := np.flatnonzero(np.linalg.det(blend[..., :3]) < LEAST_VOLUME)):
        weights[flat, 0] += 0.1
        weights[flat] /= weights[flat].sum(1, keepdims=True)
        blend[flat] = np.einsum("nk,nkab->nab", weights[flat], affine[joints[flat]])
    return np.linalg.solve(blend[..., :3], (points - fit.joints[0] - blend[..., 3])[..., None])[..., 0]


def graph_of(
    points: Float[np.ndarray, "points 3"], faces: Int[np.ndarray, "faces 3"], own: Bool[np.ndarray, " points"]
) -> tuple[Graph, Int[np.ndarray, "own_faces 3"]]:
    """Of the figure's own points, with the faces among them renumbered."""
    faces = (np.cumsum(own) - 1)[faces[own[faces].all(1)]]
    return build_graph(points[own], faces), faces


def bind_scan(scan: Scan, fit: Hypothesis, body: BodyModel, marks: Marks = UNMARKED) -> Binding:
    """The figure's surroundings are cut loose from it, and ride whole on the pelvis."""
    size = float(np.ptp(fit.rest_joints[:, 1])) / 1.53
    donor, points = donor_of(fit, body, size), (scan.points - fit.joints[0]) / size
    own = ~on_ground(points, donor)
    for mark in (marks.scenery, marks.elsewhere):
        if mark is not None:
            own &= ~mark
    graph, faces = graph_of(points, scan.faces, own)
    if 0 < (apart := standing_apart(graph, donor)).mean() < 1:
        own[own] = ~apart[graph.node_of]
        graph, faces = graph_of(points, scan.faces, own)
    corners_own = own[scan.faces].sum(1)
    node_weights, bridges = transfer_weights(graph, donor)

    joints = np.tile(np.arange(INFLUENCES, dtype=np.int16), (len(points), 1))
    weights = (joints == 0).astype(np.float32)
    joints[own], weights[own] = interpolated(points[own], graph, bridges, node_weights)
    chunks = (slice(start, start + POINTS_AT_ONCE) for start in range(0, len(points), POINTS_AT_ONCE))
    rest = np.vstack([unposed(scan.points[chunk], joints[chunk], weights[chunk], fit) for chunk in chunks])

    kept = corners_own % 3 == 0
    corners, at_bridge = graph.node_of[faces], np.isin(np.arange(len(graph.places)), graph.edges[bridges])
    suspects = np.flatnonzero(at_bridge[corners].sum(1) >= 2)
    number = [len(graph.places), 1]
    crossing = np.isin(np.sort(edges_of(corners[suspects]), 1) @ number, graph.edges[bridges] @ number)
    kept[np.flatnonzero(corners_own == 3)[suspects]] = ~crossing.reshape(-1, 3).any(1)
    source, face_source = np.flatnonzero(own), np.flatnonzero(kept & (corners_own == 3))
    character = Character(
        rest[own],
        np.zeros_like(rest[own]),
        joints[own],
        weights[own],
        (np.cumsum(own) - 1)[scan.faces[face_source]],
        source,
        face_source,
        source,
        None if scan.colours is None else scan.colours[own],
    )
    source, face_source = np.flatnonzero(~own), np.flatnonzero(corners_own == 0)
    faces = (np.cumsum(~own) - 1)[scan.faces[face_source]]
    scenery = Scenery(scan.points[source], faces, source, face_source, source)
    return Binding(joints, weights, rest, scan.faces[kept], kept, character, scenery)
