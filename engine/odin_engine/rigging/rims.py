"""The rims of a mesh's holes, as loops."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from odin_engine.geometry.components import components
from odin_engine.rigging.triangles import (
    Edges,
    Faces,
    Points,
    any_corner,
    edge_keys,
    edge_lengths,
    edges_of_keys,
    group_means,
    half_edges,
)

TIDYING_ROUNDS = 6
"""Each takes a ring of faces from the pinches that are left. Two or three are usual."""


def unpaired(edges: Edges) -> Edges:
    """The directed edges that are left when opposite ones cancel."""
    keys, which = np.unique(edge_keys(*edges.T), return_inverse=True)
    excess = np.bincount(which, np.sign(edges[:, 1] - edges[:, 0]), len(keys)).astype(int)
    ends = edges_of_keys(keys)
    return np.repeat(np.where(excess[:, None] > 0, ends, ends[:, ::-1]), abs(excess), 0)


def open_edges(faces: Faces, count: int) -> Edges:
    """Each runs as the face that would close it must. As many reach a vertex as leave it, on any mesh."""
    # Around a closed vertex, any number given to its neighbours cancels. That spares sorting every edge.
    salt = np.random.default_rng(0).integers(2**30, size=count).astype(float)[faces]
    on_rim = np.bincount(faces.ravel(), (salt[:, [1, 2, 0]] - salt[:, [2, 0, 1]]).ravel(), count) != 0
    edges = half_edges(faces[any_corner(on_rim, faces)])
    return unpaired(edges[on_rim[edges].all(1), ::-1])


def tidied(faces: Faces, loose: Bool[np.ndarray, " points"], edges: Edges) -> Bool[np.ndarray, " faces"]:
    """The faces that remain when their open `edges` lose the teeth and pinches at `loose` vertices."""
    count, kept, loose = len(loose), np.ones(len(faces), bool), loose.copy()
    uses = np.bincount(faces.ravel(), minlength=count)
    for round_ in range(TIDYING_ROUNDS):
        pinched, teeth = np.bincount(edges[:, 0], minlength=count) > 1, (uses == 1) & (round_ < 2)
        gone = np.flatnonzero(any_corner(loose & (pinched | teeth), faces) & kept)
        if not len(gone):
            break
        kept[gone], loose[faces[gone]] = False, True
        uses -= np.bincount(faces[gone].ravel(), minlength=count)
        edges = unpaired(np.vstack([edges, half_edges(faces[gone])]))
    return kept


@dataclass(frozen=True)
class Rims:
    """Polygons still to be filled, as a permutation of their corners."""

    vertex: Int[np.ndarray, " corners"]
    following: Int[np.ndarray, " corners"]

    @classmethod
    def of(cls, edges: Edges) -> "Rims":
        following = np.empty(len(edges), int)
        following[np.argsort(edges[:, 1], kind="stable")] = np.argsort(edges[:, 0], kind="stable")
        return cls(edges[:, 0], following)

    @property
    def edges(self) -> Edges:
        return np.column_stack([self.vertex, self.vertex[self.following]])

    @cached_property
    def loop(self) -> Int[np.ndarray, " corners"]:
        return components(np.column_stack([np.arange(len(self.vertex)), self.following]), len(self.vertex))

    def loops(self) -> list[Int[np.ndarray, " corners"]]:
        """The corners of each, in order."""
        following, found = self.following.tolist(), []
        for first in np.unique(self.loop, return_index=True)[1].tolist():
            corners = [first]
            while (corner := following[corners[-1]]) != first:
                corners.append(corner)
            found.append(np.array(corners))
        return found

    def spliced(self, rungs: Int[np.ndarray, "rungs 2"]) -> "Rims":
        """With an edge each way between each pair of corners, which joins two loops or splits one."""
        ends, others = rungs.ravel(), rungs[:, ::-1].ravel()
        following = np.concatenate([self.following, self.following[others]])
        following[ends] = len(self.vertex) + np.arange(len(ends))
        return Rims(np.concatenate([self.vertex, self.vertex[others]]), following)


def rim_shares(
    flags: Bool[np.ndarray, " edges"], points: Points, edges: Edges
) -> Float[np.ndarray, " edges"]:
    """For each open edge, how much of its rim is flagged."""
    return group_means(flags, Rims.of(edges).loop, edge_lengths(points, edges))
