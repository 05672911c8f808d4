"""Levelling the feet of skeletons whose rest pose does not stand on them.

CMU's clips come from a format whose zero pose has the legs spread and the feet at no fixed pitch: in a
walk, planted feet would point 20 degrees into the floor.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import unit
from odin_engine.motion.matching import SIDES
from odin_engine.motion.reference import Matrix, Vector, rest_is_standing
from odin_engine.motion.take import Take

SPLAYED = np.radians(25)
"""Between the shins at rest. CMU's are 40 degrees apart, and an A pose's under 20."""
PLANTED_PERCENTILE = 20
"""Of its heights. In a walk a foot is flat for about a third of the time."""
STEEPEST = np.radians(35)
"""Beyond this the person is not standing on that foot."""


def has_splayed_legs(take: Take, matched: dict[str, int]) -> bool:
    left, right = (
        unit(take.rest[matched[f"{side}_ankle"]] - take.rest[matched[f"{side}_knee"]]) for side in SIDES
    )
    return rest_is_standing(take, matched) and bool(left @ right < np.cos(SPLAYED))


def levelled_feet(
    take: Take, matched: dict[str, int], fixed: dict[str, Matrix], up: Vector
) -> dict[str, Matrix]:
    """New constant turns for the ankles and toes, which lay each foot flat where it is lowest."""
    levelled: dict[str, Matrix] = {}
    for side in SIDES:
        ankle = matched[f"{side}_ankle"]
        heights = take.places[:, ankle] @ up
        planted = take.turns[heights <= np.percentile(heights, PLANTED_PERCENTILE), ankle]
        pitch = np.arcsin(np.median(planted @ fixed[f"{side}_ankle"][:, 2] @ up).clip(-1, 1))
        if abs(pitch) < STEEPEST:
            level = Rotation.from_euler("x", pitch).as_matrix()
            levelled |= {
                name: fixed[name] @ level for name in (f"{side}_ankle", f"{side}_foot") if name in fixed
            }
    return levelled
