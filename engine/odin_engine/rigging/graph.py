"""A scan of any size as a graph of at most some tens of thousands of nodes, which follows its surface."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_matrix, diags, identity
from scipy.sparse.linalg import SuperLU
from scipy.spatial import cKDTree

from odin_engine.geometry.components import components
from odin_engine.geometry.vectors import dots, unit
from odin_engine.rigging.triangles import (
    Edges,
    Faces,
    Points,
    adjacency,
    all_corners,
    cube_of,
    edge_keys,
    edges_of_keys,
    factorised,
    half_edges,
    laplacian,
    mask_of,
    normals_and_areas,
    roughly_near,
    screened,
    summed,
)

WELD_M = 2e-6
"""Vertices this close are one, as along a UV seam. It is a few roundings of single precision."""
SMALLEST_CELL_M = 0.0115
"""About half a finger's width, so that fingers keep their own nodes."""
MOST_NODES = (26_000, 6_000)
"""Near the body and away from it. A sparse solve on as many takes a tenth of a second."""
NEAR_CELL_M = 0.08
"""Points in the cubes of this size that hold the body, or in those next to them, are near it."""
CLOUD_LINKS = 6
"""Neighbours of a point that is in no face: as many as a vertex of a mesh has."""
STRENGTH, LONE_STRENGTH = 0.6, 0.01
"""The cotangent weight of equilateral triangles; and next to nothing for an edge of only one face, which is
the rim of a hole or a stray sliver, and says little about what is joined."""
BLUR_M = 0.015
"""About the width of a fold of cloth."""
POINTS_AT_ONCE = 2**15


@dataclass(frozen=True)
class Graph:
    cells: Float[np.ndarray, " nodes"]
    """The side of the cube within which connected points were merged."""
    places: Float[np.ndarray, "nodes 3"]
    normals: Float[np.ndarray, "nodes 3"]
    """Zero at a node that is in no face."""
    areas: Float[np.ndarray, " nodes"]
    faces: Faces
    edges: Edges
    strengths: Float[np.ndarray, " edges"]

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def meshed(self) -> Bool[np.ndarray, " nodes"]:
        return self.normals.any(1)

    @cached_property
    def concavities(self) -> Float[np.ndarray, " edges"]:
        """About the angle, in radians, by which the surface bends inward along each edge."""
        start, end = self.edges.T
        return dots(self.normals[start] - self.normals[end], unit(self.places[end] - self.places[start]))

    @cached_property
    def main_piece(self) -> Bool[np.ndarray, " nodes"]:
        piece = components(self.edges, len(self))
        return piece == np.bincount(piece, self.areas).argmax()

    def only(self, kept: Bool[np.ndarray, " nodes"]) -> "Graph":
        inside, numbers = kept[self.edges].all(1), np.cumsum(kept) - 1
        cells, places, normals, areas = (
            rows[kept] for rows in (self.cells, self.places, self.normals, self.areas)
        )
        faces = numbers[self.faces[all_corners(kept, self.faces)]]
        return Graph(
            cells, places, normals, areas, faces, numbers[self.edges[inside]], self.strengths[inside]
        )

    def relinked(self, cut: Bool[np.ndarray, " edges"], ties: Edges) -> "Graph":
        strengths = np.pad(self.strengths[~cut], (0, len(ties)), constant_values=STRENGTH)
        return replace(self, edges=np.vstack([self.edges[~cut], ties]), strengths=strengths)

    def beside(self, nodes: Bool[np.ndarray, " nodes"]) -> Bool[np.ndarray, " nodes"]:
        """Both ends of every edge that reaches one of these nodes."""
        return mask_of(self.edges[nodes[self.edges].any(1)], len(self))

    def components_of(self, among: Bool[np.ndarray, " nodes"]) -> Int[np.ndarray, " nodes"]:
        """Every other node is a component by itself."""
        return components(self.edges[among[self.edges].all(1)], len(self))

    def stiffness(self, length_m: float, conductance: np.ndarray | float = 1.0) -> csr_matrix:
        return length_m**2 * laplacian(self.edges, self.strengths * conductance, len(self))

    def smoothed(
        self, values: np.ndarray, trust: np.ndarray, length_m: float, conductance: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """`values` smoothed over a length where they are trusted, and harmonic between."""
        return screened(self.stiffness(length_m, conductance), self.areas * (trust + 1e-7), values)

    def blurred(self, values: Float[np.ndarray, "nodes dims"]) -> Float[np.ndarray, "nodes dims"]:
        return self._blur.solve(self.areas[:, None] * values)

    @cached_property
    def _blur(self) -> SuperLU:
        return factorised(self.stiffness(BLUR_M) + diags(self.areas))

    def interpolated(
        self, values: np.ndarray, points: Points, node_of: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """In chunks. Each point blends its own node with those linked to it, by distance."""
        around = adjacency(self.edges, 1.0, len(self)) + identity(len(self), format="csr")
        values = values.astype(np.float32)
        for start in range(0, len(points), POINTS_AT_ONCE):
            chunk = slice(start, start + POINTS_AT_ONCE)
            rows = around[node_of[chunk]]
            counts = np.diff(rows.indptr)
            gaps = np.repeat(points[chunk], counts, 0) - self.places.take(rows.indices, 0)
            kernel = np.exp(dots(gaps, gaps) * np.repeat(-2.5 / self.cells[node_of[chunk]] ** 2, counts))
            kernel /= np.repeat(np.add.reduceat(kernel, rows.indptr[:-1]), counts)
            yield (
                chunk,
                csr_matrix((kernel.astype(np.float32), rows.indices, rows.indptr), rows.shape) @ values,
            )


def _cubes(points: Points, most: int) -> tuple[Int[np.ndarray, " points"], float]:
    """Each point's cube, in the finest grid that has at most so many, and their side."""
    if len(points) <= most:
        return np.arange(len(points)), WELD_M
    side, sample = SMALLEST_CELL_M, points[:: len(points) // (8 * most) + 1]
    while (count := len(np.unique(cube_of(sample, side)))) > most:
        side *= max(1.1, (count / most) ** 0.5)
    return np.unique(cube_of(points, side), return_inverse=True)[1], side


def _merged(points: Points, faces: Faces, body: Points) -> tuple[np.ndarray, np.ndarray]:
    """Each point's node, and the side of its cube."""
    near = roughly_near(points, body[::8], NEAR_CELL_M)
    cube, sides = np.empty(len(points), np.int32), np.empty(len(points))
    for band, (members, most) in enumerate(zip((near, ~near), MOST_NODES, strict=True)):
        within, sides[members] = _cubes(points[members], most)
        cube[members] = 2 * within + band
    # Within a cube, only what is connected merges: two fingers side by side stay two.
    edges = half_edges(faces)
    piece = components(edges[cube[edges[:, 0]] == cube[edges[:, 1]]], len(points))
    loose = np.bincount(faces.ravel(), minlength=len(points)) == 0
    return np.unique(np.where(loose, -1 - cube, piece), return_inverse=True)[1], sides


def build_graph(points: Points, faces: Faces, body: Points) -> tuple[Graph, Int[np.ndarray, " points"]]:
    """The graph of welded points, finest near the body, and each point's node."""
    node_of, sides = _merged(points, faces, body)
    count = node_of.max() + 1
    cells = np.empty(count)
    cells[node_of] = sides
    places = summed(points, node_of, count) / np.bincount(node_of)[:, None]
    corners = node_of[faces]
    first, second, third = corners.T
    is_open = (first != second) & (second != third) & (third != first)
    # A thread too thin to leave a triangle among the nodes still joins them.
    threads = half_edges(corners[~is_open & ((first != second) | (second != third))])
    threads, corners = np.unique(edge_keys(*threads[threads[:, 0] != threads[:, 1]].T)), corners[is_open]
    normals, areas = normals_and_areas(places, corners)

    loose = np.flatnonzero(areas == 0)
    distance, near = cKDTree(places).query(places[loose], min(CLOUD_LINKS + 1, count))
    areas[loose] = (distance[:, -1] ** 2 / 2).clip(max=0.05**2)
    links = np.column_stack([np.repeat(loose, near.shape[1] - 1), near[:, 1:].ravel()])
    keys, uses = np.unique(edge_keys(*np.vstack([half_edges(corners), links]).T), return_counts=True)
    threads = np.setdiff1d(threads, keys, assume_unique=True)
    keys, uses = np.concatenate([keys, threads]), np.pad(uses, (0, len(threads)))
    strengths = np.where(uses > 1, STRENGTH, LONE_STRENGTH)
    return Graph(cells, places, normals, areas + 1e-9, corners, edges_of_keys(keys), strengths), node_of
