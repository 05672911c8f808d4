"""Finding floors, walls and turntables."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from odin_engine.geometry.sampling import face_normals
from odin_engine.geometry.tree import Tree
from odin_engine.geometry.vectors import lengths

Points = Float[np.ndarray, "points 3"]


@dataclass(frozen=True)
class PlaneConfig:
    """Lengths are in spreads of the points: about 45 cm for a lone person."""

    trials: int = 256
    """Random planes. A wall that holds a tenth of the points is tried 25 times."""
    trial_thickness: float = 0.02
    """Half of a trial's, before its noise is known."""
    thickest: float = 0.06
    """Half of the noisiest plane's."""
    least_share: float = 0.1
    """Of the points. A smaller plane does not mislead the network."""
    most_beside: float = 0.25
    """Points in the layers on both sides of a sheet, as a share of its own. A slice of a body has 2."""
    least_width: float = 8.0
    """A sheet's lesser standard deviation, in half thicknesses. People standing in a row have under 7."""
    thickest_board: float = 0.08
    """The underside of a turntable lies this close to its top."""
    least_overhang: float = 0.19
    """The flat chest of a blocky character is a sharp sheet too, but reaches less far beyond the rest."""


PLANES = PlaneConfig()


@dataclass(frozen=True)
class Slab:
    point: Float[np.ndarray, " 3"]
    normal: Float[np.ndarray, " 3"]
    half_thickness: float

    def heights(self, points: Points) -> Float[np.ndarray, " points"]:
        return np.abs(points @ self.normal - self.point @ self.normal)

    def holds(self, points: Points) -> Bool[np.ndarray, " points"]:
        return self.heights(points) <= self.half_thickness


def spread(points: Points) -> float:
    """A radius that a few wild points do not disturb."""
    return float(np.median(lengths(points - np.median(points, 0))))


def within_reach(points: Points, places: Points, reach: float) -> Bool[np.ndarray, " points"]:
    """Which points are nearer than `reach` to any of the places."""
    return np.isfinite(Tree(places).query(points, reach=reach)[0][:, 0])


def fullest_slab(points: Points, rng: np.random.Generator) -> Slab:
    """The plane that most points lie near, as thick as they are noisy."""
    size = spread(points)
    # Two corners are near the first, so that a trial finds a wall that is a small share of a room.
    near = Tree(points).query(points[: PLANES.trials], min(64, len(points)))[1]
    corners = points[
        np.column_stack([near[:, 0], rng.permuted(near[:, near.shape[1] // 2 :], axis=1)[:, :2]])
    ]
    normals = face_normals(corners)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-300
    heights = np.abs(points[:1000] @ normals.T - (corners[:, 0] * normals).sum(1))
    best = ((heights < PLANES.trial_thickness * size).sum(0) * normals.any(1)).argmax()
    slab = Slab(corners[best, 0], normals[best], PLANES.trial_thickness * size)
    for _ in range(5):
        inside = points[slab.holds(points)]
        middle = inside.mean(0)
        normal = np.linalg.eigh((inside - middle).T @ (inside - middle))[1][:, 0]
        noise = 1.48 * np.median(np.abs((inside - middle) @ normal))
        slab = Slab(middle, normal, float(np.clip(3.5 * noise, 1e-4 * size, PLANES.thickest * size)))
    return slab


def is_support(slab: Slab, points: Points) -> bool:
    """True for a sheet that stands out from what is beside it, as no slice through a body does."""
    heights = slab.heights(points)
    inside = heights <= slab.half_thickness
    beside = ~inside & (heights < 3 * slab.half_thickness)
    if inside.mean() < PLANES.least_share or beside.sum() > PLANES.most_beside * inside.sum():
        return False
    if np.linalg.eigvalsh(np.cov(points[inside].T))[1] < (PLANES.least_width * slab.half_thickness) ** 2:
        return False
    rest = points[heights > max(slab.half_thickness, PLANES.thickest_board * spread(points))]
    if len(rest) < 0.01 * len(points):
        return inside.mean() > 0.4
    reach = Tree(rest).query(points[inside][:300])[0]
    return bool(np.median(reach) > PLANES.least_overhang * spread(rest))
