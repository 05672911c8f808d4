"""A scan of any size as something to draw a few thousand points from."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.sampling import distinct, face_areas, face_normals, pick_by_weight, points_in
from odin_engine.geometry.vectors import lengths
from odin_engine.scan import Scan

_LEAST_IN_FACES = 0.5
"""A mesh with a smaller share of its vertices in any face is a point cloud with a few faces in it."""


@dataclass(frozen=True)
class Samples:
    points: Float[np.ndarray, "points 3"]
    normals: Float[np.ndarray, "points 3"] | None


@dataclass(frozen=True)
class Sampler:
    scan: Scan
    is_mesh: bool
    weights: Float[np.ndarray, " items"]
    """For each face of a mesh or each point of a cloud; zero once it is discarded."""

    @classmethod
    def of(cls, scan: Scan) -> "Sampler":
        used = np.zeros(len(scan.points), bool)
        used[scan.faces] = True
        if used.mean() >= _LEAST_IN_FACES and (areas := face_areas(scan.points, scan.faces)).any():
            return cls(scan, True, areas)
        if (shares := scan.weights) is None:
            return cls(scan, False, np.ones(len(scan.points), np.float32))
        # Thinned once, since a small cloud would give all of its points to a draw, however faint.
        kept = shares > shares.max() * np.random.default_rng(0).random(len(shares))
        return cls(scan, False, kept.astype(np.float32))

    @property
    def remaining(self) -> int:
        """How many faces, or points of a cloud, are not discarded."""
        return int(np.count_nonzero(self.weights))

    def draw(self, count: int, rng: np.random.Generator) -> Samples:
        """Points in random order. A cloud gives each of its points once at most."""
        if self.is_mesh:
            faces = self.scan.faces.take(pick_by_weight(self.weights, count, rng), 0)
            corners = self.scan.points.take(faces, 0).astype(float, copy=False)
            normals = face_normals(corners)
            return Samples(points_in(corners, rng), normals / lengths(normals)[:, None])
        left = np.flatnonzero(self.weights)
        points = self.scan.points[rng.choice(left, min(count, len(left)), replace=False)].astype(float)
        # Some files repeat every point, and a depth camera puts all its misses at the origin.
        return Samples(points.take(rng.permutation(distinct(points)[0]), 0), None)

    def without(self, discarded: Bool[np.ndarray, " points"]) -> "Sampler":
        """Less these points, or the faces that lie wholly among them."""
        gone = discarded[self.scan.faces].all(1) if self.is_mesh else discarded
        return replace(self, weights=np.where(gone, 0, self.weights))

    def near(self, places: Float[np.ndarray, "places 3"], reach: float) -> "Sampler":
        return self.without(~within_reach(self.scan.points, places, reach))

    def clear_of(self, places: Float[np.ndarray, "places 3"], reach: float) -> "Sampler":
        return self.without(within_reach(self.scan.points, places, reach))
