"""The bones that a file holds: those that deform or carry something, under one root."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..arrays import Array
from ..errors import UserError
from ..rig.bones import ROOT, present_names
from ..rig.record import armature_of
from ..rig.volume import followed_joint
from .names import NAMINGS
from .targets import ExportOptions


@dataclass(frozen=True)
class Bones:
    """In the armature's space and unit. Parents come before their children, and the root first."""

    names: Array
    """As in the rig. The root's is empty if the user removed it."""
    exported_names: Array
    parents: Array
    rest: Array  # (bones, 4, 4)
    lengths: Array
    folded: Array
    """(volume bones, 3): each that is left out, and the two bones that share its skin."""
    hips: Array
    """The index of the bone whose path the root follows."""


def exported_bones(rig: Object, carrying: set[str], options: ExportOptions) -> Bones:
    every, present = armature_of(rig).bones, present_names(rig)
    joint_of = {name: joint for joint, name in present.items()}
    folded = [
        (bone.name, present[joint], bone.parent.name)
        for bone in every
        if not options.volume_bones and bone.parent and bone.name not in carrying
        if (joint := followed_joint(joint_of.get(bone.name, "")) or "") in present
    ]
    left_out = {name for name, _, _ in folded}
    needed = [
        bone for bone in every if (bone.use_deform or bone.name in carrying) and bone.name not in left_out
    ]
    kept = {each.name for bone in needed for each in (bone, *bone.parent_recursive)}
    bones = sorted((bone for bone in every if bone.name in kept), key=lambda bone: len(bone.parent_recursive))
    deforming = [bone for bone in bones if bone.use_deform and joint_of.get(bone.name) != ROOT]
    if not deforming:
        raise UserError(f'"{rig.name}" has no bone that deforms.')
    # By its place in the tree, as the user may have removed the pelvis.
    hips = max(deforming, key=lambda bone: len(bone.children_recursive))
    root = hips.parent_recursive[-1] if hips.parent else None
    others = [bone for bone in bones if bone != root]
    names = [root.name if root else "", *(bone.name for bone in others)]
    return Bones(
        names=np.array(names),
        exported_names=np.array(
            ["root", *(_engine_name(joint_of.get(name, ""), options.naming) or name for name in names[1:])]
        ),
        parents=np.array([-1, *(names.index(bone.parent.name) if bone.parent else 0 for bone in others)]),
        rest=np.array([root.matrix_local if root else np.eye(4), *(bone.matrix_local for bone in others)]),
        lengths=np.array([hips.length, *(bone.length for bone in others)]),
        folded=np.array(folded, str).reshape(-1, 3),
        hips=np.array(names.index(hips.name)),
    )


def clear_of_gimbal_lock(rest: Array, parents: Array) -> Array:
    """Roll the bones whose X axis lies along their parent's Z, as the wrists' do, by a quarter turn.

    FBX holds Euler angles. There they would swing at the least movement, and shake a hand between frames.
    """
    rolled = rest.copy()
    for bone, parent in enumerate(parents[1:], 1):
        if abs(rolled[bone, :, 0] @ rolled[parent, :, 2]) > np.sqrt(0.5):
            rolls = (rest[bone] @ np.array(Matrix.Rotation(way * np.pi / 2, 4, "Y")) for way in (1, -1))
            rolled[bone] = max(rolls, key=lambda roll: roll[:, 0] @ rolled[parent, :, 0])
    return rolled


def _engine_name(joint: str, naming: str) -> str | None:
    names, followed = NAMINGS[naming], followed_joint(joint) or ""
    if followed in names:
        return names[followed].removeprefix("mixamorig:") + ("Volume" if naming == "MIXAMO" else "_volume")
    return names.get(joint)
