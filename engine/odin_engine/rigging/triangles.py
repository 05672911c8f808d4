"""Connectivity of triangle meshes and graphs, and fields that are smooth along them."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import coo_matrix, csr_matrix, diags
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import SuperLU, splu
from scipy.spatial import cKDTree

from odin_engine.geometry.components import components
from odin_engine.geometry.sampling import face_normals
from odin_engine.geometry.vectors import lengths, unit

Points = Float[np.ndarray, "points 3"]
Faces = Int[np.ndarray, "faces 3"]
Edges = Int[np.ndarray, "edges 2"]


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """A smooth step from 0 at `zero` to 1 at `one`."""
    share = ((values - zero) / (one - zero)).clip(0, 1)
    return share * share * (3 - 2 * share)


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return sorted_keys[np.searchsorted(sorted_keys, keys) % len(sorted_keys)] == keys


def mask_of(indices: np.ndarray, count: int) -> Bool[np.ndarray, " count"]:
    mask = np.zeros(count, bool)
    mask[indices] = True
    return mask


def summed(values: Float[np.ndarray, "rows dims"], group: Int[np.ndarray, " rows"], count: int) -> np.ndarray:
    return np.stack([np.bincount(group, column, count) for column in values.T], 1).astype(float)


def group_means(values: np.ndarray, group: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weighted mean of the rows in its group."""
    return (np.bincount(group, weights * values) / (np.bincount(group, weights) + 1e-30))[group]


def quick_tree(points: np.ndarray) -> cKDTree:
    """Split at midpoints, which builds twice as fast and is no slower to search on a surface."""
    return cKDTree(points, compact_nodes=False, balanced_tree=False)


def cube_of(points: Points, side: float) -> Int[np.ndarray, " points"]:
    """A number for each cube. It wraps at 64 bits, where a clash is too unlikely to matter."""
    return np.floor(points / side).astype(np.int64) @ np.array([1, 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])


def roughly_near(points: Points, places: Points, side: float) -> Bool[np.ndarray, " points"]:
    """The points in the cubes that hold the places, or next to those: all within `side`, and some further."""
    middles = side * (np.floor(places[one_to_a_cube(places, side)] / side) + 0.5)
    steps = side * (np.indices((3, 3, 3)).reshape(3, -1).T - 1)
    return among(cube_of(points, side), np.unique(cube_of((middles[:, None] + steps).reshape(-1, 3), side)))


def one_to_a_cube(points: Points, side: float) -> Int[np.ndarray, " kept"]:
    return np.unique(cube_of(points, side), return_index=True)[1]


def half_edges(faces: Faces) -> Edges:
    """Three to a face, in its winding."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def edge_keys(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A number for each edge, the same in both directions."""
    return np.minimum(starts, ends).astype(np.int64) << 32 | np.maximum(starts, ends)


def edges_of_keys(keys: Int[np.ndarray, " edges"]) -> Edges:
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def unique_edges(faces: Faces) -> Edges:
    return edges_of_keys(np.unique(edge_keys(*half_edges(faces).T)))


def twin_edges(faces: Faces) -> Int[np.ndarray, "edges 2"]:
    """The two half edges of each edge that has exactly two."""
    keys = edge_keys(*half_edges(faces).T)
    order = np.argsort(keys)
    same = np.concatenate([[False], np.diff(keys[order]) == 0, [False]])
    first = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    return np.column_stack([order[first], order[first + 1]])


def pieces(faces: Faces, count: int) -> Int[np.ndarray, " count"]:
    """A label for each vertex, the same where faces join them."""
    return components(np.vstack([faces[:, :2], faces[:, 1:]]), count)


def edge_lengths(points: np.ndarray, edges: Edges) -> Float[np.ndarray, " edges"]:
    return lengths(points[edges[:, 0]] - points[edges[:, 1]])


def all_corners(mask: Bool[np.ndarray, " points"], faces: Faces) -> Bool[np.ndarray, " faces"]:
    return mask[faces[:, 0]] & mask[faces[:, 1]] & mask[faces[:, 2]]


def any_corner(mask: Bool[np.ndarray, " points"], faces: Faces) -> Bool[np.ndarray, " faces"]:
    return mask[faces[:, 0]] | mask[faces[:, 1]] | mask[faces[:, 2]]


def normals_and_areas(points: Points, faces: Faces) -> tuple[Points, Float[np.ndarray, " points"]]:
    """Of each vertex. Both are zero at one that is in no face."""
    thirds = np.repeat(face_normals(points[faces]) / 6, 3, 0)
    areas = np.bincount(faces.ravel(), lengths(thirds), len(points)).astype(float)
    return unit(summed(thirds, faces.ravel(), len(points))), areas


def adjacency(edges: Edges, strengths: np.ndarray | float, count: int) -> csr_matrix:
    one_way = coo_matrix((np.broadcast_to(strengths, len(edges)), edges.T), (count, count)).tocsr()
    return one_way + one_way.T


def neighbours_mean(edges: Edges, count: int) -> csr_matrix:
    """What takes each point's value to the mean of its neighbours'."""
    links = adjacency(edges, 1.0, count)
    return diags(1 / np.asarray(links.sum(1)).ravel().clip(1)) @ links


def geodesic_distances(
    points: Points, edges: Edges, sources: Int[np.ndarray, " sources"], limit: float = np.inf
) -> Float[np.ndarray, " points"]:
    """Along the edges, to the nearest source. Infinite past the limit."""
    if not len(sources):
        return np.full(len(points), np.inf)
    graph = adjacency(edges, edge_lengths(points, edges) + 1e-12, len(points))
    return dijkstra(graph, indices=sources, limit=limit, min_only=True)


def nearest_sources(
    points: Points, edges: Edges, sources: Int[np.ndarray, " sources"], limit: float
) -> np.ndarray:
    """The nearest along the edges to each point, or the point itself if none is within the limit."""
    graph = adjacency(edges, edge_lengths(points, edges) + 1e-12, len(points))
    found = dijkstra(graph, indices=sources, limit=limit, min_only=True, return_predecessors=True)[2]
    return np.where(found < 0, np.arange(len(points)), found)


def laplacian(edges: Edges, strengths: np.ndarray | float, count: int) -> csr_matrix:
    links = adjacency(edges, strengths, count)
    return diags(np.asarray(links.sum(1)).ravel()) - links


def factorised(system: csr_matrix) -> SuperLU:
    """Of a symmetric, positive definite system, which needs no pivoting."""
    return splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


def screened(stiffness: csr_matrix, hold: Float[np.ndarray, " points"], values: np.ndarray) -> np.ndarray:
    """The field that keeps near `values` as firmly as `hold` says, and is harmonic where that is small."""
    return factorised(stiffness + diags(hold)).solve((values.T * hold).T)
