"""Feet that stand level at rest.

The fit points a foot in a high heel downward, as it truly is. Undoing that would leave the shoe on its spike
with its toe in the air, at rest and in every motion.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import dots
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.rebuild import SkinnedMesh
from odin_engine.rigging.triangles import ramp

LEVEL_RAD = (0.08, 0.18)
"""Between these tilts, a sole goes from being as level as a fit can tell to being set right."""
TILTS_RAD = np.linspace(-0.7, 0.7, 81)
"""A degree apart, up to a heel of 13 cm."""
REBUILT_SOLE = 0.15
"""The share of a foot's vertices that are new, at least, when it was cut from a floor."""
HEEL_M, TRIMMED_M = 0.015, 0.025
"""A high heel lies no further before the ankle than the first. Cut from a floor, it is at most the second too
short, and is drawn out again."""
SHORTEST_FOOT_M, IN_FOOT = 0.15, 0.6
"""What has the second weight on a foot, and is shorter than the first, is only a part of one."""


def levelled(
    mesh: SkinnedMesh, own: Bool[np.ndarray, " scanned"], kept: Bool[np.ndarray, " scanned"], body: FittedBody
) -> SkinnedMesh:
    """The mesh, which still lies on the scan, with each foot turned about its ankle onto heel and ball.

    Its first points are the scan's. The person's `own` that are not `kept` show where the floor was.
    """
    rest, is_new = mesh.rest.copy(), np.arange(len(mesh.rest)) >= len(own)
    own, kept = (np.pad(mask, (0, is_new.sum())) | is_new for mask in (own, kept))
    for ankle in (body.joint(f"{side}_ankle") for side in SIDES):
        shares, pivot = dots(body.pose.below(ankle)[mesh.joints], mesh.weights), body.pose.rest_joints[ankle]
        foot = own & (shares > IN_FOOT)
        if not (foot & kept).any() or np.ptp(rest[foot, 2]) < SHORTEST_FOOT_M:
            continue
        tilt, rows = _tilt(rest[foot]), np.flatnonzero(shares)
        # Toes that point down are the foot's own shape, unless the fit had no sole to go by.
        if tilt > 0 or is_new[foot & kept].mean() > REBUILT_SOLE:
            turns = Rotation.from_rotvec(np.outer(shares[rows], (tilt * ramp(abs(tilt), *LEVEL_RAD), 0, 0)))
            rest[rows] = pivot + turns.apply(rest[rows] - pivot)
        if tilt > LEVEL_RAD[1] and (heel := foot & kept & (rest[:, 2] < pivot[2] + HEEL_M)).any():
            heights = rest[heel, 1] - rest[heel, 1].min()
            short = min(rest[heel, 1].min() - rest[foot, 1].min(), TRIMMED_M)
            rest[heel, 1] -= short * ramp(heights, 2 * TRIMMED_M, 0)
    return replace(mesh, rest=rest, correction=mesh.correction + mesh.rest - rest)


def _tilt(foot: Float[np.ndarray, "points 3"]) -> np.ndarray:
    """How far its toes are raised: the slope of the line under it that is highest at its middle."""
    ahead = foot[:, 2] - (foot[:, 2].min() + foot[:, 2].max()) / 2
    return TILTS_RAD[(foot[:, 1] - np.outer(np.tan(TILTS_RAD), ahead)).min(1).argmax()]
