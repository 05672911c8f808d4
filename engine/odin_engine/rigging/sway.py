"""How everything around the legs of someone in a skirt follows them.

It depends on place alone. So both sides of the cloth, its folds, the underside of its hem and the legs within
move as one medium, and none of them passes through another.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from jaxtyping import Float

from odin_engine.geometry.vectors import dots, lengths, unit
from odin_engine.rigging.blending import pose
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.skinning import Pose
from odin_engine.rigging.slices import LEVEL_M, Slices, pulls_of
from odin_engine.rigging.triangles import Points, ramp

Middles = Float[np.ndarray, "sides levels 3"]

UNDER_HEM_M = 0.14
"""How far the slices go on: past all the skin that sways with the hem."""
SEEN_INSIDE = (0.1, 0.4)
"""Between these shares of its inner side on the scan, a leg comes to be solid, and is no longer sheared."""
NARROWEST_M = 0.05
"""The least width over which one leg gives way to the other. Cloth stretches most there."""
WIDENING = 0.3
"""Metres by which that width grows, for a metre up or down from where the legs are solid."""
STRIDE, LEAST_STRIDE_M = 1.0, 0.3
"""How far a long step parts the legs, for a metre under the hips. The width doubles at that distance from
them. Were it to grow faster, such a step would turn the medium inside out."""
SLIPPING, SLIP_M, OVER_HEM_M = 3.0, 0.05, 0.1
"""In un-posing, which goes by small steps, it grows this much faster. The legs are then solid only within the
second of their skin and the third of the hem, so that cloth slips over them rather than creases."""
STEP_RAD = 0.1
"""Of any joint, in one such step. Cloth between the legs then moves by less than their gap."""


@dataclass(frozen=True)
class Sway:
    """Its rows are the legs' slices."""

    middles: Middles
    """At rest."""
    weights: Float[np.ndarray, "sides levels joints"]
    radii: Float[np.ndarray, " levels"]
    solid: Float[np.ndarray, " levels"]
    """How far from its middle toward the other a leg follows itself alone."""
    hem_m: float
    """The lowest height on the resting body at which cloth spans the legs."""

    @classmethod
    def of(cls, body: FittedBody, hem_m: float, shown: Float[np.ndarray, " verts"]) -> "Sway":
        """`shown` is the area of the scan that is each vertex's own skin, or its trouser leg."""
        top, ankle = body.pose.rest_joints[[0, body.joint("left_ankle")], 1]
        slices = Slices.of(body, top + LEVEL_M, max(ankle, hem_m - UNDER_HEM_M))
        radii, inner = slices.radii(body), slices.shares.sum(0) * body.between_legs
        seen = inner @ (shown / body.areas.clip(1e-9)).clip(max=2) / inner.sum(1).clip(1e-3)
        solid = radii * ramp(seen, *SEEN_INSIDE) - WIDENING / 2 * abs(slices.levels - slices.levels[:, None])
        weights = slices.shares @ _without_feet(body)
        return cls(slices.shares @ body.bare_rest, weights, radii, solid.max(1), hem_m)

    def weights_at(self, places: Points, posture: Pose | None = None) -> Float[np.ndarray, "places joints"]:
        """The places are at rest, unless a pose is given."""
        middles = self.middles if posture is None else self.middles_in(posture)
        return _blended(self._pulls(places, middles, slipping=False), self.weights)

    def gathered(self, places: Points, scanned: Pose) -> Points:
        """The places at rest.

        The legs close a little at a time, and what lies around them is weighted anew each time. So cloth
        slides round them as a belt does round two pulleys.
        """
        count = int(lengths(scanned.bends[self.weights.max((0, 1)) > 0.3]).max() / STEP_RAD) + 1
        places = ((places - scanned.joints[0]) @ scanned.turns[0] + scanned.rest_joints[0]).astype(np.float32)
        for now, then in pairwise(scanned.eased(share) for share in np.linspace(1, 0, count + 1)):
            step = Pose(then.turns @ now.turns.transpose(0, 2, 1), then.joints, now.joints, now.parents)
            pulls = self._pulls(places, self.middles_in(now), slipping=True)
            moves = _blended(pulls, self.weights @ step.transforms.reshape(-1, 12))
            places = pose(moves.reshape(-1, 3, 4), places)
        return places.astype(float)

    def middles_in(self, posture: Pose) -> Middles:
        moves = np.tensordot(self.weights, posture.transforms, 1).reshape(-1, 3, 4)
        return pose(moves, self.middles.reshape(-1, 3)).reshape(self.middles.shape)

    def _pulls(
        self, places: Points, middles: Middles, slipping: bool
    ) -> Float[np.ndarray, "sides places levels"]:
        """Each place's shares in the slices of both legs."""
        pulls, heights = pulls_of(places, middles), self.middles[0, :, 1]
        left, right = pulls @ middles.astype(np.float32)
        strides = (STRIDE * (heights[0] - heights)).clip(LEAST_STRIDE_M)
        columns = np.array([self.radii, self.solid, strides, ramp(heights - self.hem_m, OVER_HEM_M, 0)], "f4")
        radii, solid, strides, at_hem = (pulls @ columns.T).mean(0).T
        spans, across, away = lengths(left - right), unit(left - right), places - (left + right) / 2
        aside = dots(away, across)
        clearances = (lengths(away - aside.clip(-spans / 2, spans / 2)[:, None] * across) - radii).clip(0)
        if slipping:
            solid, strides = solid * at_hem * ramp(clearances, SLIP_M, 0), strides / SLIPPING
        widths = (spans - 2 * solid).clip(NARROWEST_M) * (1 + clearances / strides)
        leftness = (0.5 + aside / widths).clip(0, 1)
        return pulls * np.array([leftness, 1 - leftness], "f4")[..., None]


def _blended(
    pulls: Float[np.ndarray, "sides places levels"], values: Float[np.ndarray, "sides levels dims"]
) -> Float[np.ndarray, "places dims"]:
    left, right = pulls @ values.astype(np.float32)
    return left + right


def _without_feet(body: FittedBody) -> Float[np.ndarray, "verts joints"]:
    """The body's weights, with each foot's given to its shin. A hem does not tip when an ankle does."""
    weights = body.weights.copy()
    for side in SIDES:
        weights[:, body.joint(f"{side}_knee")] += body.weight_below(f"{side}_ankle")
        weights[:, body.pose.below(body.joint(f"{side}_ankle"))] = 0
    return weights
