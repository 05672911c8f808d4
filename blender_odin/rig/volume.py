"""Volume bones: each sits on a joint and turns half as far, and takes the skin that the joint shared.

Skin that is blended evenly across a turn shrinks by the cosine of half the angle. Blending to and from a
halfway bone halves that angle. Unlike Blender's Preserve Volume, this survives export to a game engine.
"""

from dataclasses import replace

import numpy as np
from mathutils import Quaternion

from .skeleton import Skeleton, quaternion
from .skin import Skin

SUFFIX = "_volume"
JOINTS = tuple(
    f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee", "shoulder", "elbow", "wrist")
)
VOLUME_BONES = tuple(name + SUFFIX for name in JOINTS)


def followed_joint(name: str) -> str | None:
    """The joint that a volume bone follows, or None for another bone."""
    return name.removesuffix(SUFFIX) if name.endswith(SUFFIX) else None


def with_volume_bones(skeleton: Skeleton) -> Skeleton:
    followed = [skeleton.names.index(name) for name in JOINTS]
    halves = [Quaternion().slerp(quaternion(turn), 0.5).to_matrix() for turn in skeleton.rotations[followed]]
    return replace(
        skeleton,
        names=[*skeleton.names, *VOLUME_BONES],
        parents=[*skeleton.parents, *(skeleton.parents[joint] for joint in followed)],
        rest_joints=np.concatenate([skeleton.rest_joints, skeleton.rest_joints[followed]]),
        rotations=np.concatenate([skeleton.rotations, np.array(halves)]),
    )


def fit_skin_to(skeleton: Skeleton, skin: Skin) -> Skin:
    """The skin as Blender will hold it, with the skeleton's volume bones, if any, given their share."""
    joints, weights = skin.joints.copy(), skin.weights.copy()
    for bone, name in enumerate(skeleton.names):
        if followed := followed_joint(name):
            joint, parent = skeleton.names.index(followed), skeleton.parents[bone]
            rows = np.flatnonzero((joints == joint).any(axis=1))
            part = Skin(joints[rows], weights[rows])
            # A shoulder shares its skin with the chest as well as with the collar.
            for ancestor in (parent, skeleton.parents[parent]):
                hand_over(part, joint, ancestor, bone)
            joints[rows], weights[rows] = part.joints, part.weights
    return Skin(joints, weights).rounded()


def hand_over(skin: Skin, joint: int, ancestor: int, bone: int) -> None:
    """Give `bone` what the two share. The lighter gives up its slot, so no vertex gains an influence."""
    sides = [(skin.joints == side) & (skin.weights > 0) for side in (joint, ancestor)]
    rows = np.flatnonzero(sides[0].any(axis=1) & sides[1].any(axis=1))
    first, second = (side[rows].argmax(axis=1) for side in sides)
    in_order = skin.weights[rows, first] < skin.weights[rows, second]
    lighter, heavier = np.where(in_order, first, second), np.where(in_order, second, first)
    skin.weights[rows, heavier] -= skin.weights[rows, lighter]
    skin.weights[rows, lighter] *= 2
    skin.joints[rows, lighter] = bone
