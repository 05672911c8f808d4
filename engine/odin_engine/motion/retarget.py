"""From another skeleton to SMPL's.

Each joint turns as its matched bone does, after a constant turn that takes the one zero pose to the other.
Limbs then point exactly where the source's do. The trunk, the collars and the feet keep their own rest
directions, since those differ between skeletons by where the joints were put and not by posture.
"""

import numpy as np

from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.errors import OdinError
from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.geometry.vectors import unit
from odin_engine.motion.actor import LEGS, Actor
from odin_engine.motion.feet import has_splayed_legs, levelled_feet
from odin_engine.motion.kinematics import squared_up, swing, to_rotvecs
from odin_engine.motion.matching import match_bones
from odin_engine.motion.motion import PARENT, Motion
from odin_engine.motion.reference import (
    Matrix,
    ReferencePose,
    feet_to_head,
    nearest_axis,
    reference_pose,
    up_axis,
)
from odin_engine.motion.take import Take

CHILD = {PARENT[name]: name for name in SMPLH_NAMES[1:]}
T_POSE = {
    **{f"{side}_{joint}": (0, -1, 0) for side in ("left", "right") for joint in ("hip", "knee")},
    **{
        f"{side}_{joint}": (x, 0, 0)
        for side, x in (("left", 1), ("right", -1))
        for joint in ("shoulder", "elbow")
    },
}


def retarget(take: Take, actor: Actor, up: str | None = None) -> Motion:
    matched = match_bones(take)
    to_z_up = Z_UP_FROM[up or up_axis(take, matched)]
    fixed = _zero_pose_turns(reference_pose(take, matched), matched, actor)
    if has_splayed_legs(take, matched):
        fixed |= levelled_feet(take, matched, fixed, to_z_up.as_matrix()[2])
    whole = {name: take.turns[:, matched[name]] @ turn for name, turn in fixed.items()}
    # Joints that the source lacks go with their parents.
    names = tuple(name for name in SMPLH_NAMES if name in whole)
    relative = [whole["pelvis"]] + [
        whole[_ancestor(name, matched)].swapaxes(1, 2) @ whole[name] for name in names[1:]
    ]
    poses = to_rotvecs(squared_up(np.stack(relative, axis=1)))
    # Placed by the hips, because skeletons put the pelvis anywhere from the crotch to the navel.
    hips = [leg[0] for leg in LEGS]
    between_hips = take.places[:, [matched[hip] for hip in hips]].mean(axis=1)
    to_pelvis = actor["pelvis"] - np.mean([actor[hip] for hip in hips], axis=0)
    pelvis_m = between_hips * (actor.leg_m / _leg_length(take, matched)) + whole["pelvis"] @ to_pelvis
    motion = Motion(names, poses, pelvis_m, take.rate)
    return motion.turned(to_z_up)


def _ancestor(name: str, matched: dict[str, int]) -> str:
    return PARENT[name] if PARENT[name] in matched else _ancestor(PARENT[name], matched)


def _leg_length(take: Take, matched: dict[str, int]) -> float:
    first = Actor(tuple(matched), take.places[0, list(matched.values())])
    if not first.leg_m > 0:
        raise OdinError(f'The legs of "{take.name}" have no length.')
    return first.leg_m


def _zero_pose_turns(reference: ReferencePose, matched: dict[str, int], actor: Actor) -> dict[str, Matrix]:
    """For each joint, the turn from the actor's zero pose to the matched bone's."""
    places = reference.places
    up = nearest_axis(feet_to_head(places, matched))
    forward = unit(np.cross(places[matched["left_hip"]] - places[matched["right_hip"]], up))
    carried = {"pelvis": np.column_stack([np.cross(up, forward), up, forward])}
    own = dict(carried)
    for name in (name for name in SMPLH_NAMES[1:] if name in matched):
        own[name] = carried[name] = carried[_ancestor(name, matched)]
        is_finger = name in CHILD and name[-1].isdigit() and not name.startswith("spine")
        if name in T_POSE or (is_finger and name in actor.names):
            source, target = (
                places[matched[CHILD[name]]] - places[matched[name]],
                actor[CHILD[name]] - actor[name],
            )
            # What a limb hands down leaves out the actor's own slight bends, or they would tilt the feet.
            straight = np.array(T_POSE.get(name, target), float)
            carried[name] = swing(carried[name] @ straight, source) @ carried[name]
            own[name] = carried[name] @ swing(target, straight)
    return {name: reference.turns[matched[name]].T @ turn for name, turn in own.items()}
