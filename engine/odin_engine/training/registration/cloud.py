"""Surface points with labels, as a synthetic scan is put together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from odin_engine.geometry.vectors import unit

LOOSE, HELD, SCENERY = -1, -2, -3
"""The sources of points with no skin under them: loose cloth or hair, a thing carried, and the rest."""


@dataclass(frozen=True)
class LabelledCloud:
    points: Float[np.ndarray, "points 3"]
    normals: Float[np.ndarray, "points 3"]
    sources: Int[np.ndarray, " points"]
    """The body's vertex under each point, or LOOSE, HELD or SCENERY. A second person's vertices are
    numbered after the first one's."""
    depths: Float[np.ndarray, " points"]
    """How far that vertex's skin lies beneath the point, in metres."""

    @classmethod
    def off_body(cls, points: np.ndarray, normals: np.ndarray, source: int) -> "LabelledCloud":
        return cls(points, normals, np.full(len(points), source), np.zeros(len(points)))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, kept: np.ndarray) -> "LabelledCloud":
        return LabelledCloud(*(column[kept] for column in vars(self).values()))


def joined(clouds: Sequence[LabelledCloud]) -> LabelledCloud:
    return LabelledCloud(
        *(np.concatenate(column) for column in zip(*(vars(c).values() for c in clouds), strict=True))
    )


def axes_around(up: Float[np.ndarray, " 3"], rng: np.random.Generator) -> Float[np.ndarray, "3 3"]:
    """A rotation whose Y column is `up`, turned about it at random."""
    x = unit(np.cross(up, rng.normal(size=3)))
    return np.stack([x, up, np.cross(x, up)], 1)
