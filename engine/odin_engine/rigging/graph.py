"""A scan of any size as a graph of at most some tens of thousands of nodes, which follows its surface."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from odin_engine.geometry.sampling import face_normals

MOST_NODES = 30_000
WELD, SMALLEST_CELL = 2e-6, 0.0105
LOOSE_LINKS = 6
STRENGTH, LONE_STRENGTH = 0.6, 0.01
"""An edge of only one face is the rim of a hole or a stray sliver, and says little about what is joined."""


@dataclass(frozen=True)
class Graph:
    node_of: Int[np.ndarray, " points"]
    cell: float
    """The side of the cubes within which connected points were merged."""
    places: Float[np.ndarray, "nodes 3"]
    normals: Float[np.ndarray, "nodes 3"]
    """Zero at a node that is in no face."""
    areas: Float[np.ndarray, " nodes"]
    edges: Int[np.ndarray, "edges 2"]
    strengths: Float[np.ndarray, " edges"]


def adjacency(edges: Int[np.ndarray, "edges 2"], strengths: np.ndarray, count: int) -> csr_matrix:
    one_way = coo_matrix((strengths, edges.T), (count, count)).tocsr()
    return one_way + one_way.T


def pieces(edges: Int[np.ndarray, "edges 2"], count: int) -> Int[np.ndarray, " count"]:
    graph = coo_matrix((np.ones(len(edges), bool), edges.T), (count, count))
    return connected_components(graph, directed=False)[1]


def edges_of(faces: Int[np.ndarray, "faces 3"]) -> Int[np.ndarray, "edges 2"]:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def cube_of(points: Float[np.ndarray, "points 3"], side: float) -> Int[np.ndarray, " points"]:
    """A number for each cube. It wraps at 64 bits, where a clash is too unlikely to matter."""
    return np.floor(points / side).astype(np.int64) @ np.array([1, 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])


def summed(values: Float[np.ndarray, "rows dims"], group: Int[np.ndarray, " rows"], count: int) -> np.ndarray:
    return np.stack([np.bincount(group, column, count) for column in values.T], 1).astype(float)


def merged(
    points: Float[np.ndarray, "points 3"], faces: Int[np.ndarray, "faces 3"]
) -> tuple[np.ndarray, float]:
    """Each point's node. Points at one place, as along a UV seam, always share theirs."""
    _, first, welded = np.unique(cube_of(points, WELD), return_index=True, return_inverse=True)
    if len(first) <= MOST_NODES:
        return welded, WELD
    cell = SMALLEST_CELL
    while (cubes := np.unique(cube_of(points[first], cell), return_inverse=True))[0].size > MOST_NODES:
        cell *= max(1.1, (cubes[0].size / MOST_NODES) ** 0.5)
    cube, edges = cubes[1], edges_of(welded.astype(np.int32)[faces])
    # Within a cube, only what is connected merges: two fingers side by side stay two.
    piece = pieces(edges[cube[edges[:, 0]] == cube[edges[:, 1]]], len(first))
    loose = np.bincount(edges[:, 0], minlength=len(first)) == 0
    return np.unique(np.where(loose, -1 - cube, piece), return_inverse=True)[1][welded], cell


def build_graph(points: Float[np.ndarray, "points 3"], faces: Int[np.ndarray, "faces 3"]) -> Graph:
    node_of, cell = merged(points, faces)
    count = node_of.max() + 1
    places = summed(points, node_of, count) / np.bincount(node_of)[:, None]
    corners = node_of[faces]
    corners = corners[(corners != np.roll(corners, 1, 1)).sum(1) == 3]
    thirds = np.repeat(face_normals(places[corners]) / 6, 3, 0)
    normals = summed(thirds, corners.ravel(), count)
    areas = np.bincount(corners.ravel(), np.linalg.norm(thirds, axis=1), count).astype(float)

    loose = np.flatnonzero(areas == 0)
    distance, near = cKDTree(places).query(places[loose], LOOSE_LINKS + 1)
    areas[loose] = (distance[:, -1] ** 2 / 2).clip(max=0.05**2)
    edges = np.vstack(
        [edges_of(corners), np.column_stack([np.repeat(loose, LOOSE_LINKS), near[:, 1:].ravel()])]
    )
    edges, uses = np.unique(np.sort(edges, 1) @ [count, 1], return_counts=True)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    ends, strengths = np.column_stack(np.divmod(edges, count)), np.where(uses > 1, STRENGTH, LONE_STRENGTH)
    return Graph(node_of, cell, places, normals, areas + 1e-9, ends, strengths)
