"""Solids that are merged into a synthetic scan, from a box to a boulder."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial import cKDTree

from odin_engine.geometry.vectors import unit
from odin_engine.training.registration.cloud import LOOSE, SCENERY, LabelledCloud, joined
from odin_engine.training.registration.dress import POINTS_PER_M2

Vector = Float[np.ndarray, " 3"]

_BURIED_M = 0.09
"""As deep as a point can lie inside a thigh."""


@dataclass(frozen=True)
class Relief:
    """A smooth warp of a solid, in its own frame, whose second axis runs up it."""

    rates: Float[np.ndarray, "3 waves"]
    """Radians a metre."""
    heights_m: Float[np.ndarray, "waves 3"]
    taper: float
    """The share by which it is narrower at the top, and wider at the foot, than half way up."""
    boxy: float = 0.4
    """The chance that it has corners."""

    @classmethod
    def lumps(cls, rng: np.random.Generator) -> "Relief":
        """Of rock or bark: a bend, bulges the size of a calf, and knots. Some are dressed smooth."""
        rates = rng.normal(size=(3, 9)) * np.repeat([4, 12, 35], 3)
        heights_m = rng.normal(size=(9, 3)) * np.repeat([0.016, 0.008, 0.004], 3)[:, None]
        return cls(rates, heights_m * rng.random() ** 0.5, rng.uniform(-0.05, 0.35))

    @classmethod
    def folds(cls, rng: np.random.Generator) -> "Relief":
        """Of cloth that hangs."""
        rates = rng.normal(size=(3, 9)) * np.repeat([6, 25, 60], 3) * np.array([[1], [0.25], [1]])
        return cls(
            rates,
            rng.normal(size=(9, 3)) * np.repeat([0.012, 0.007, 0.005], 3)[:, None],
            rng.uniform(-0.3, 0.3),
        )

    def at(self, places: Float[np.ndarray, "points 3"], half: Vector) -> Float[np.ndarray, "points 3"]:
        waves = np.sin((places @ self.rates + np.arange(len(self.heights_m))).astype("f4"))
        return waves @ self.heights_m - self.taper * (places[:, 1:2] / half[1]).clip(-1, 1) * places * (
            1,
            0,
            1,
        )


def with_solid(
    cloud: LabelledCloud,
    centre: Vector,
    axes: np.ndarray,
    half: Vector,
    rng: np.random.Generator,
    source: int = SCENERY,
    relief: Relief | None = None,
) -> LabelledCloud:
    """The cloud with a solid, between an ellipsoid and a box or a drum. Each hides what it encloses."""
    power = rng.choice([2, 4, 12, 30] if relief is None else [4, 8, 12])
    across = rng.choice([2, power], p=(0.3, 0.7) if relief is None else (1 - relief.boxy, relief.boxy))

    def size_of(local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Across the second axis, and in all."""
        x, y, z = abs(local.T[..., None])
        girth = x**across + z**across
        return girth ** (1 / across), (girth ** (power / across) + y**power) ** (1 / power)

    # Drawn evenly on the box around it, and pulled in.
    faces = np.roll(half, 1) * np.roll(half, 2)
    local = rng.uniform(-1, 1, (int(7 * faces.sum() * POINTS_PER_M2), 3))
    side = np.arange(len(local)), rng.choice(3, len(local), p=faces / faces.sum())
    local[side] = np.sign(local[side])
    local /= size_of(local)[1]
    normals = np.sign(local) * abs(local) ** (power - 1)
    normals[:, ::2] = np.sign(local[:, ::2]) * abs(local[:, ::2]) ** (across - 1)
    normals[:, ::2] *= size_of(local)[0] ** (power - across)
    local, others = local * half, (cloud.points - centre) @ axes
    if relief is not None:
        local, others = (
            local + relief.at(local, half),
            others - relief.at(others - relief.at(others, half), half),
        )
    solid = LabelledCloud.off_body(centre + local @ axes.T, unit(normals / half) @ axes.T, source)

    near = cloud[(abs(others) < half + _BURIED_M / 2).all(1) & (cloud.sources != LOOSE)]
    if len(near):
        gaps, nearest = cKDTree(near.points).query(solid.points, distance_upper_bound=_BURIED_M)
        nearest = nearest.clip(max=len(near) - 1)
        heights = np.einsum("ni,ni->n", solid.points - near.points[nearest], near.normals[nearest])
        solid = solid[heights > -0.5 * gaps]
    return joined([cloud[size_of(others / half)[1][:, 0] > 1], solid])
