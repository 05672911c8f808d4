"""Closing a mesh's holes, with patches where there are any, as one smooth surface."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.sparse import csr_matrix, diags

from odin_engine.geometry.components import components
from odin_engine.rigging.remesh import remeshed
from odin_engine.rigging.rims import Rims, open_edges
from odin_engine.rigging.stitch import find_rungs, triangulated
from odin_engine.rigging.triangles import (
    Edges,
    Faces,
    Points,
    all_corners,
    among,
    any_corner,
    edge_keys,
    factorised,
    geodesic_distances,
    half_edges,
    laplacian,
    mask_of,
    normals_and_areas,
    ramp,
    roughly_near,
    screened,
    unique_edges,
)

COLLAR_M = 0.014
"""The scan's own surface eases into the filling over this distance, which irons out the curl at a cut."""
HOLD = 0.02
"""How firmly a filling keeps its first shape against bending. It bends over about three edges."""


@dataclass(frozen=True)
class Filling:
    """A small mesh of its own: the scan's vertices around the holes, and then the new ones."""

    own: Int[np.ndarray, " own"]
    """Which of the scan's vertices come first."""
    from_rim: Float[np.ndarray, " own"]
    collar: Faces
    """The scan's faces among them."""
    points: Points
    faces: Faces
    """The new faces."""
    on_patch: Bool[np.ndarray, " new"]
    carried: Float[np.ndarray, "new columns"]
    """The patches' further values, where `on_patch`."""

    def faces_after(self, count: int) -> Faces:
        """The new faces, for the new vertices to be appended to the scan's `count`."""
        return np.concatenate([self.own, count + np.arange(len(self.points) - len(self.own))])[self.faces]

    @cached_property
    def within_patch(self) -> Bool[np.ndarray, " new"]:
        """On a patch, and in no face of a seam."""
        on_patch = np.pad(self.on_patch, (len(self.own), 0))
        return ~mask_of(self.faces[~all_corners(on_patch, self.faces)], len(on_patch))[len(self.own) :]

    def continued(
        self, own: np.ndarray, wanted: np.ndarray | float = 0.0, trust: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Values for the new vertices: harmonic from the scan's `own`, and drawn to `wanted` by `trust`."""
        count, known = len(self.points), len(self.own)
        values, hold = np.empty((count, own.shape[1])), np.full(count, 1e6)
        values[:known], values[known:], hold[known:] = own, wanted, np.add(trust, 1e-9)
        return screened(laplacian(unique_edges(self.faces), 1.0, count), hold, values)[known:]

    def faired(self, detail: Float[np.ndarray, " new"]) -> Points:
        """The points as a thin plate through the scan, where patches keep this share of their fine shape."""
        count, known = len(self.points), len(self.own)
        edges = unique_edges(np.vstack([self.collar, self.faces]))
        links = laplacian(edges, 1.0, count)
        umbrella: csr_matrix = diags(1 / links.diagonal().clip(1)) @ links
        inland = np.concatenate([ramp(self.from_rim.clip(max=1), 0, COLLAR_M), np.zeros(count - known)])
        detail, free = np.maximum(np.pad(detail * self.within_patch, (known, 0)), inland), inland < 1
        bending = (1 - detail[:, None]) * (umbrella @ self.points)
        moving = umbrella[:, free]
        hold = HOLD + (inland[free] ** 2 + 0.1 * (np.flatnonzero(free) < known))
        points = self.points.copy()
        points[free] -= factorised(moving.T @ moving + diags(hold)).solve(moving.T @ bending)
        return points


def _collar(points: Points, faces: Faces, holes: Edges) -> tuple[Faces, Float[np.ndarray, " points"]]:
    """The faces around the holes, and the distances from them. On a coarse mesh it is two rings wide."""
    ring = mask_of(faces[any_corner(mask_of(holes, len(points)), faces)], len(points))
    faces = faces[any_corner(ring | roughly_near(points, points[holes[:, 0]], 1.5 * COLLAR_M), faces)]
    from_rim = geodesic_distances(points, unique_edges(faces), np.unique(holes), 1.5 * COLLAR_M)
    from_rim[ring] = from_rim[ring].clip(max=COLLAR_M / 2)
    return faces[any_corner(np.isfinite(from_rim), faces)], from_rim


def _without_fins(values: np.ndarray, new: Faces, collar: Faces) -> tuple[np.ndarray, Faces]:
    """Blender rejects two faces on the same corners, so a new face on another's gets a middle vertex."""
    corners = np.sort(np.vstack([collar, new]), 1)
    is_fin = ~mask_of(np.unique(corners, axis=0, return_index=True)[1], len(corners))[len(collar) :]
    middles = np.repeat(len(values) + np.arange(is_fin.sum()), 3)
    fans = np.column_stack([half_edges(new[is_fin]), middles])
    return np.vstack([values, values[new[is_fin]].mean(1)]), np.vstack([new[~is_fin], fans])


def fill(
    points: Points,
    faces: Faces,
    holes: Edges,
    sides: Float[np.ndarray, " points"],
    patch_values: Float[np.ndarray, "verts columns"],
    patch_faces: Faces,
) -> Filling:
    """A patch's first four values are its place and its side. One that meets no hole is left out."""
    collar, from_rim = _collar(points, faces, holes)
    own, collar = np.unique(collar, return_inverse=True)
    collar, holes, known = collar.reshape(-1, 3), np.searchsorted(own, holes), len(own)
    values = np.vstack([np.zeros((known, patch_values.shape[1])), patch_values])
    values[:known, :3], values[:known, 3], patch_faces = points[own], sides[own], patch_faces + known
    count, places = len(values), values[:, :3]

    normals = normals_and_areas(places, np.vstack([collar, patch_faces]))[0]
    rims = Rims.of(np.vstack([holes, open_edges(patch_faces, count)]))
    rungs = find_rungs(rims, places, normals, values[:, 3])
    taken = np.unique(edge_keys(*half_edges(np.vstack([collar, patch_faces])).T))
    rungs = rungs[~among(edge_keys(*rims.vertex[rungs].T), taken)]
    piece = components(half_edges(patch_faces), count)
    joined = rims.vertex[rungs][(rims.vertex[rungs] < known).any(1)]
    used = (np.bincount(piece[joined.ravel()], minlength=count)[piece] > 2) | (np.arange(count) < known)
    rims = rims.spliced(rungs[used[rims.vertex[rungs]].all(1)])
    seams = triangulated(rims, places, taken)
    new = np.vstack([patch_faces, seams])
    new = new[used[new[:, 0]]]

    kept = mask_of(new, count) | (np.arange(count) < known)
    on_patch = np.arange(kept.sum()) >= known
    values = np.column_stack([values[kept], on_patch])
    values, new = remeshed(
        values, (np.cumsum(kept) - 1)[new], on_patch, np.sort(edge_keys(*half_edges(collar).T))
    )
    values, new = _without_fins(values, new, collar)
    return Filling(
        own, from_rim[own], collar, values[:, :3], new, values[known:, -1] == 1, values[known:, 4:-1]
    )
