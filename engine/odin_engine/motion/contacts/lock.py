"""Contact locking, step by step."""

from dataclasses import replace

import numpy as np

from odin_engine.motion.actor import FLOOR_PERCENTILE, Actor
from odin_engine.motion.contacts.detection import detect_contacts
from odin_engine.motion.contacts.goals import goal_of
from odin_engine.motion.contacts.limbs import Limb, limbs_of
from odin_engine.motion.contacts.pelvis import carry_body
from odin_engine.motion.contacts.reach import reach
from odin_engine.motion.kinematics import Posed
from odin_engine.motion.motion import Motion

PLATFORM_M = 0.17
"""A clip whose feet never come nearer the floor than a stair's height plays on a level of its own."""


def lock_contacts(motion: Motion, actor: Actor, rate: float) -> Motion:
    """The clip on the actor's joints, with whatever is planted still and on the floor at Z = 0."""
    motion, limbs = motion.on_joints(actor.names), limbs_of(actor)
    posed = actor.posed(motion)
    if platform_m := _platform_m(limbs, posed):
        motion = motion.raised(-platform_m)
        posed = actor.posed(motion)

    contacts = detect_contacts(limbs, posed, rate)
    goals = [goal_of(limb, each, posed, actor, rate) for limb, each in zip(limbs, contacts, strict=True)]
    motion = carry_body(motion, posed, goals, rate)
    posed, poses = actor.posed(motion), motion.poses.copy()
    for goal in goals:
        for joint, pose in reach(goal, posed, actor, rate).items():
            poses[:, actor.names.index(joint)] = pose
    return replace(motion, poses=poses).raised(platform_m)


def _platform_m(limbs: list[Limb], posed: Posed) -> float:
    lowest = {limb.joints[2]: limb.clearance_m(posed) for limb in limbs}
    soles = np.minimum(lowest["left_ankle"], lowest["right_ankle"])
    feet_m, any_m = np.percentile([soles, np.min(list(lowest.values()), axis=0)], FLOOR_PERCENTILE, axis=1)
    # A handstand's feet are high, and hands may sink far under a floor that the feet are on.
    return float(any_m if any_m > PLATFORM_M else feet_m if feet_m < -PLATFORM_M else 0.0)
