"""The finished character's weights under the waist of a skirt.

Each vertex gets its own, from its place at rest. A long step shears the cloth between the legs sixfold, so
weights that were only interpolated from the nodes would put one side of it through the other.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from odin_engine.rigging.blending import dense
from odin_engine.rigging.fitted import SIDES, FittedBody
from odin_engine.rigging.graph import POINTS_AT_ONCE
from odin_engine.rigging.rebuild import SkinnedMesh
from odin_engine.rigging.skinning import strongest
from odin_engine.rigging.skirts import WAIST_M
from odin_engine.rigging.sway import Sway
from odin_engine.rigging.triangles import ramp

UNDER_CLOTH_M = (0.1, 0.02)
"""Between these depths under the lowest of the cloth, the legs come to be weighted as it is."""
STRAYS = 0.002
"""The share of the cloth that may lie lower still: a thread, or a speck."""


def swayed(
    mesh: SkinnedMesh,
    free: Bool[np.ndarray, " points"],
    cloth: Float[np.ndarray, " points"],
    sway: Sway,
    body: FittedBody,
) -> SkinnedMesh:
    """The mesh, which still lies on the scan, with new weights where it is `free`."""
    pose, heights = body.pose, mesh.rest[:, 1]
    if not (is_cloth := free & (cloth > 0.5)).any():
        return mesh
    shares = free * ramp(heights - pose.rest_joints[body.joint("left_hip"), 1], *WAIST_M)
    shares *= ramp(np.quantile(heights[is_cloth], STRAYS) - heights, *UNDER_CLOTH_M)
    feet = np.any([pose.below(body.joint(f"{side}_ankle")) for side in SIDES], 0)
    joints, weights, correction = mesh.joints.copy(), mesh.weights.copy(), mesh.correction.copy()
    for rows in np.array_split(np.flatnonzero(shares), np.count_nonzero(shares) // POINTS_AT_ONCE + 1):
        rest, before = mesh.rest[rows], dense(joints[rows], weights[rows], len(feet))
        kept = before * (
            1 - np.float32(shares[rows, None]) * np.where(feet, np.float32(cloth[rows, None]), 1)
        )
        scanned = pose.posed(rest + correction[rows], joints[rows], weights[rows])
        joints[rows], after = strongest(kept + (1 - kept.sum(1, keepdims=True)) * sway.weights_at(rest))
        exact, weights[rows] = pose.unposed(scanned, joints[rows], after)
        correction[rows] = exact - rest
    return replace(mesh, joints=joints, weights=weights, correction=correction)
