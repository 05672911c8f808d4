"""The two legs in level slices, which is how cloth that spans them is measured."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from odin_engine.geometry.vectors import dots, lengths
from odin_engine.rigging.fitted import FittedBody
from odin_engine.rigging.triangles import Points

LEVEL_M = 0.04
"""The height of a slice: three of the body's quads."""


@dataclass(frozen=True)
class Slices:
    levels: Float[np.ndarray, " levels"]
    """Heights on the resting body, from the top down."""
    shares: Float[np.ndarray, "sides levels verts"]
    """What averages the body over each leg's slice."""

    @classmethod
    def of(cls, body: FittedBody, top: float, bottom: float) -> "Slices":
        levels, sides = np.arange(top, bottom, -LEVEL_M), np.array([[1], [-1]]) * body.bare_rest[:, 0] > 0
        near = np.exp(-(((levels[:, None] - body.bare_rest[:, 1]) / LEVEL_M) ** 2).clip(max=50))
        shares = (sides * ~body.in_part("arm") * body.areas)[:, None] * near
        return cls(levels, shares / shares.sum(-1, keepdims=True))

    def radii(self, body: FittedBody) -> Float[np.ndarray, " levels"]:
        aside = body.bare_rest[:, ::2] - (self.shares[0] @ body.bare_rest[:, ::2])[:, None]
        return dots(self.shares[0], lengths(aside))


def outward(places: Points, middles: Float[np.ndarray, "sides levels 3"]) -> Points:
    """To each place from the nearest point of the line between the legs, whose `middles` are in its pose."""
    left, right = pulls_of(places, middles) @ middles
    along = dots(places - right, left - right) / dots(left - right, left - right).clip(1e-6)
    return places - right - along.clip(0, 1)[:, None] * (left - right)


def pulls_of(
    places: Points, middles: Float[np.ndarray, "sides levels 3"]
) -> Float[np.ndarray, "sides places levels"]:
    """Each place's shares in a leg's slices: mostly the nearest, yet smooth where a bent leg has two."""
    places, middles = places.astype(np.float32), middles.astype(np.float32)
    squares = places @ (-2 * middles.transpose(0, 2, 1))
    squares += (middles**2).sum(-1)[:, None]
    squares += (dots(places, places) + LEVEL_M**2)[:, None]
    pulls = 1 / squares
    pulls *= np.square(pulls)
    return pulls / (pulls @ np.ones((middles.shape[1], 1), np.float32))
