"""What each foot stands on, and the flat sole that closes it there."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.transform import Rotation

from odin_engine.geometry.planes import within_reach
from odin_engine.geometry.vectors import dots, unit
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import Graph
from odin_engine.rigging.ground import LEVEL
from odin_engine.rigging.triangles import Points, ramp

AROUND_FOOT_M, LEAST_FLOOR_M2 = 0.06, 0.004
"""A foot stands on the level scenery this near its sole, if there is as much of it as lies under a heel."""
LOW_SHARE = 0.3
"""Of that scenery, which lies under the floor's height. The rest rises to the foot in a fillet."""
TIP_M = 0.025
"""A foot keeps its own toes, or its shoe, if it falls short of the body's by less than this."""
SOLE_M = (0.04, 0.025)
"""Between these heights over the floor, what is rebuilt goes from the side of a foot to its sole. The cut
through the fillet lies under the second."""
TIPTOE_RAD, BALL_M = (0.12, 1.5), 0.05
"""Toes that dip between these angles are pressed on the floor, if their joint is this near it."""
FACING = 0.4
"""The cosine within which a surface faces up or down."""


def _sole(body: FittedBody, foot: Bool[np.ndarray, " verts"]) -> Bool[np.ndarray, " verts"]:
    return foot & (body.rest_normals_and_areas[0][:, 1] < -FACING)


@dataclass(frozen=True)
class Footing:
    """A plane under each foot, since one may be on a step or a slope. Off the feet, both are zero.

    Where the scan has no floor, as when that was cropped away, it is the plane of the body's own sole.
    """

    ups: Float[np.ndarray, "verts 3"]
    levels: Float[np.ndarray, " verts"]
    on_floor: tuple[str, ...]
    """The sides whose plane is the scan's."""

    @classmethod
    def of(cls, scenery: Graph, up: Float[np.ndarray, " 3"], body: FittedBody) -> "Footing":
        ups, levels, level = np.zeros_like(body.rest), np.zeros(len(body.rest)), scenery.normals @ up > LEVEL
        on_floor = []
        for side, foot in zip(SIDES, body.feet, strict=True):
            sole = body.bare_posed[_sole(body, foot)]
            floor = level & within_reach(scenery.places, sole, AROUND_FOOT_M)
            if scenery.areas[floor].sum() > LEAST_FLOOR_M2:
                ups[foot] = normal = unit(scenery.areas[floor] @ scenery.normals[floor])
                levels[foot] = np.quantile(scenery.places[floor] @ normal, LOW_SHARE)
                on_floor.append(side)
            else:
                ups[foot] = normal = body.pose.turns[body.joint(f"{side}_ankle"), :, 1]
                levels[foot] = (sole @ normal).min()
        return cls(ups, levels, tuple(on_floor))

    def heights(self, points: Points, vertex: np.ndarray) -> Float[np.ndarray, " points"]:
        """Over the floor of each point's spot on the body; a metre for what is no foot."""
        return np.where(self.ups[vertex].any(1), dots(points, self.ups[vertex]) - self.levels[vertex], 1)

    def soles(self, points: Points, normals: Points, vertex: np.ndarray) -> tuple[Points, np.ndarray]:
        """The steps down to the floor, and from 0 to 1 how far each point is of a sole."""
        heights, ups = self.heights(points, vertex), self.ups[vertex]
        return -heights.clip(0)[:, None] * ups, ramp(heights, *SOLE_M) * ramp(
            -dots(normals, ups), FACING, LEVEL
        )


def on_tiptoe(body: FittedBody, footing: Footing) -> FittedBody:
    """The body with its toes bent onto the floor, where the fit left them pointing into it."""
    turns = body.pose.turns.copy()
    for side, foot in zip(SIDES, body.feet, strict=True):
        ball, up = body.joint(f"{side}_foot"), footing.ups[foot][0]
        across, top, ahead = turns[ball].T
        dip = np.arctan2(-ahead @ up, top @ up)
        height = body.pose.joints[ball] @ up - footing.levels[foot][0]
        if side in footing.on_floor and TIPTOE_RAD[0] < dip < TIPTOE_RAD[1] and height < BALL_M:
            turns[ball] = Rotation.from_rotvec(-dip * across).as_matrix() @ turns[ball]
    return body.reposed(replace(body.pose, turns=turns))


def shod(body: FittedBody, surface: Points) -> Bool[np.ndarray, " verts"]:
    """The toes and the sole of each foot whose tip is in this surface at rest. They would show under it."""
    found, (x, y, z) = np.zeros(len(body.rest), bool), surface.T
    for side, foot, sign in zip(SIDES, body.feet, (1, -1), strict=True):
        ankle, ball = (body.pose.rest_joints[body.joint(f"{side}_{name}")] for name in ("ankle", "foot"))
        toes = foot & (body.bare_rest[:, 2] > ball[2])
        if ((sign * x > 0) & (y < ankle[1]) & (z > body.bare_rest[toes, 2].max() - TIP_M)).any():
            found |= toes | _sole(body, foot)
    return found
