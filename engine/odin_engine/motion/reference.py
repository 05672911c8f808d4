"""A pose in which another skeleton stands naturally, from which its motion is measured."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import unit
from odin_engine.motion.matching import SIDES
from odin_engine.motion.take import Take

Vector = Float[np.ndarray, " 3"]
Matrix = Float[np.ndarray, "3 3"]
MEAN_OF_FRAMES = 200
"""Enough, spread over a clip, to tell a quarter turn."""
STANDING_COSINE = 0.7
"""Legs within 45 degrees of the trunk's line. The widest rest pose, CMU's, has them at 20."""


@dataclass(frozen=True)
class ReferencePose:
    turns: Float[np.ndarray, "bones 3 3"]
    places: Float[np.ndarray, "bones 3"]


def nearest_axis(vector: Vector) -> Vector:
    return np.sign(vector) * np.eye(3)[np.abs(vector).argmax()]


def feet_to_head(places: Float[np.ndarray, "bones 3"], matched: dict[str, int]) -> Vector:
    return places[matched["head"]] - places[[matched[f"{side}_ankle"] for side in SIDES]].mean(axis=0)


def rest_is_standing(take: Take, matched: dict[str, int]) -> bool:
    pelvis = take.rest[matched["pelvis"]]
    up = unit(take.rest[matched["head"]] - pelvis)
    return all(unit(pelvis - take.rest[matched[f"{side}_ankle"]]) @ up > STANDING_COSINE for side in SIDES)


def reference_pose(take: Take, matched: dict[str, int]) -> ReferencePose:
    """The rest pose, unless it is no pose at all, as in files that lay every bone along one axis.

    Those keep each joint's orientation in its channels. It is then read from the clip's mean: as it is for
    the feet, which are flat most of the time, and to the nearest quarter turn where the trunk branches
    or ends.
    """
    turns, places = np.tile(np.eye(3), (len(take.bones), 1, 1)), take.rest.copy()
    if rest_is_standing(take, matched):
        return ReferencePose(turns, places)
    feet = {matched.get(f"{side}_{joint}") for side in SIDES for joint in ("ankle", "foot")}
    forks = {matched["pelvis"], matched["spine3"]}
    quarter_turns = Rotation.create_group("O").as_matrix()
    sampled = take.turns[:: 1 + len(take.turns) // MEAN_OF_FRAMES]
    for bone, parent in enumerate(take.parents):
        if parent < 0:
            continue
        turns[bone] = turns[parent]
        places[bone] = places[parent] + turns[parent] @ (take.rest[bone] - take.rest[parent])
        if bone in feet or parent in forks or bone == matched["head"]:
            mean = (
                Rotation.from_matrix(sampled[:, parent].swapaxes(1, 2) @ sampled[:, bone]).mean().as_matrix()
            )
            nearest = quarter_turns[(quarter_turns * mean).sum(axis=(1, 2)).argmax()]
            turns[bone] = turns[parent] @ (mean if bone in feet else nearest)
    return ReferencePose(turns, places)


def up_axis(take: Take, matched: dict[str, int]) -> str:
    """BVH has no rule. The rest pose tells best, because a person may lie down for a whole clip."""
    places = take.rest if rest_is_standing(take, matched) else take.places.mean(axis=0)
    _, y, z = feet_to_head(places, matched)
    return "Z" if z > y else "Y"
