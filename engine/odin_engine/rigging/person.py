"""The scan without its scenery, as the user's marks and the labels have it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int
from scipy.spatial import cKDTree

from odin_engine.errors import OdinError
from odin_engine.geometry.vectors import dots
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import Ground
from odin_engine.rigging.labels import label_nodes
from odin_engine.rigging.soles import Footing
from odin_engine.rigging.triangles import mask_of
from odin_engine.rigging.welded import WeldedScan
from odin_engine.schema.binding import Marks

FEWEST_NODES = 20
"""As few as a scan may have faces."""
LYING_ON_M = 0.012
"""The scan's surface shows a spot of the body if it is within about a node's width of it."""


@dataclass(frozen=True)
class Person:
    graph: Graph
    members: Bool[np.ndarray, " points"]
    node_of: Int[np.ndarray, " points"]
    """Meaningless for a point that is no member."""
    point_of: Int[np.ndarray, " nodes"]
    """One of each node's points."""
    rigid: Int[np.ndarray, " nodes"]
    uncut: Bool[np.ndarray, " nodes"]
    lap_gown: Bool[np.ndarray, " nodes"]
    on_scenery: Bool[np.ndarray, " nodes"]
    footing: Footing


def find_person(scan: WeldedScan, body: FittedBody, ground: Ground, marks: Marks) -> Person:
    foreign, uncut, rigid = scan.node_marks(marks, len(body.joint_names))
    # Another person is no prop, and the line between the two is already drawn.
    elsewhere = scan.nodes_of(marks.elsewhere)[scan.graph.edges]
    graph = scan.graph.relinked(elsewhere[:, 0] != elsewhere[:, 1], scan.graph.edges[:0])
    labels = label_nodes(graph, body, ground, foreign.astype(float) - (uncut | (rigid >= 0)))
    own, edges = ~labels.scenery, scan.graph.edges
    if own.sum() < FEWEST_NODES:
        raise OdinError("Nothing of the scan is left to rig: it is all scenery, or far from the fitted body.")
    point_of = np.empty(len(own), int)
    point_of[scan.node_of] = np.arange(len(scan.points))
    return Person(
        graph=scan.graph.only(own),
        members=own[scan.node_of],
        node_of=(np.cumsum(own) - 1).clip(0)[scan.node_of],
        point_of=point_of[own],
        rigid=np.where(rigid >= 0, rigid, np.where(uncut, -1, labels.rigid))[own],
        uncut=uncut[own],
        lap_gown=labels.lap_gown[own],
        on_scenery=mask_of(edges[~own[edges].all(1)], len(own))[own],
        footing=Footing.of(scan.graph.only(~own), ground.up, body),
    )


def points_lying_on(person: Person, body: FittedBody) -> Int[np.ndarray, " verts"]:
    """For each vertex of the body, a point of the scan that shows it, or -1."""
    graph = person.graph
    gap, node = cKDTree(graph.places).query(body.posed, distance_upper_bound=LYING_ON_M)
    node %= len(graph)
    return np.where(
        np.isfinite(gap) & (dots(graph.normals[node], body.normals) > 0.3), person.point_of[node], -1
    )
