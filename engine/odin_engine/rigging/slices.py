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

    def beside(self, places: Points, skin: Points) -> "Beside":
        """`skin` is the body in the places' pose."""
        # A high power makes this nearly the nearest slice, yet smooth where a bent leg has two.
        pulls = lengths(places[:, None] - (self.shares @ skin)[:, None]).clip(LEVEL_M) ** -10
        pulls /= pulls.sum(-1, keepdims=True)
        left, right = pulls @ (self.shares @ skin)
        along = dots(places - right, left - right) / dots(left - right, left - right).clip(1e-6)
        return Beside(self, pulls, along, places - right - along.clip(0, 1)[:, None] * (left - right))


@dataclass(frozen=True)
class Beside:
    """How some places lie to the legs."""

    slices: Slices
    pulls: Float[np.ndarray, "sides places levels"]
    along: Float[np.ndarray, " places"]
    """From 0 at the middle of the right leg to 1 at that of the left."""
    out: Points
    """From the nearest point of the line between them."""

    def legs(self, values: Float[np.ndarray, "verts dims"]) -> Float[np.ndarray, "sides places dims"]:
        """The mean of the body's values around each leg, beside each place."""
        return self.pulls @ (self.slices.shares @ values)

    def between(self, values: Float[np.ndarray, "verts dims"], along: np.ndarray) -> np.ndarray:
        left, right = self.legs(values)
        return right + along.clip(0, 1)[:, None] * (left - right)
