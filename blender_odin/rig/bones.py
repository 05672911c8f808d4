"""The armature's rest pose: bones along the limbs, rolled so that +X is each joint's usual bend."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Bone, Context, Object

from ..arrays import Array
from .betas import shaped_record
from .editing import editable, editing, need_bones
from .record import Record, armature_of
from .skeleton import Skeleton
from .volume import VOLUME_BONES, followed_joint

ROOT = "root"
VOLUME_COLLECTION = "Volume"
UP, FORWARD = np.array([0.0, 0, 1]), np.array([0.0, -1, 0])
AIMS = {"pelvis": "spine1", "spine3": "neck", "left_wrist": "left_middle1", "right_wrist": "right_middle1"}
"""Where a joint has several children, the one that its bone points at."""
_JOINT, _AXES = "odin_joint", "odin_axes"
"""On each bone that a fit makes, so that it is known under any name, and so is a change of its roll."""
_NUDGE = 5e-4
"""In metres, and in radians: the least change to a bone that is taken for an edit."""


def bone_names(record: Record) -> list[str]:
    """Those that a fit makes, less the root."""
    return [*record.joint_names, *(VOLUME_BONES if record.keep_volume else ())]


def present_names(rig: Object, joints: list[str] | None = None) -> dict[str, str]:
    """What the bones of these joints, or else of the root and all of the fit's, are called now.

    Those that were removed are left out.
    """
    bones, tagged = armature_of(rig).bones, defaultdict(list)
    for bone in bones:
        tagged[bone.get(_JOINT)].append(bone.name)
    return {
        joint: joint if joint in bones else tagged[joint][0]
        for joint in ([ROOT, *bone_names(Record.load(rig))] if joints is None else joints)
        if joint in bones or len(tagged[joint]) == 1
    }


def need_joints(rig: Object) -> dict[str, str]:
    """`present_names`, provided that it has the root and every joint."""
    names = present_names(rig)
    need_bones(rig, [joint for joint in (ROOT, *Record.load(rig).joint_names) if joint not in names])
    return names


@contextmanager
def own_bone_names(rig: Object) -> Iterator[None]:
    """Undo the user's renaming for the block. Blender renames groups, drivers and keys with a bone."""
    renamed = {joint: name for joint, name in need_joints(rig).items() if joint != name}
    _rename(rig, {name: joint for joint, name in renamed.items()})
    try:
        yield
    finally:
        _rename(rig, {joint: name for joint, name in renamed.items() if joint in armature_of(rig).bones})


def _rename(rig: Object, names: dict[str, str]) -> None:
    """After a bone is renamed, Blender 5 plays the action again over whatever was not keyed."""
    if not names:
        return
    bones = armature_of(editable(rig)).bones
    bases = [posed.matrix_basis.copy() for posed in rig.pose.bones]
    switches = {name: value for name, value in rig.items() if isinstance(value, int | float)}
    place = rig.matrix_basis.copy()
    for old, new in names.items():
        bones[old].name = new
    bpy.context.view_layer.update()
    for posed, basis in zip(rig.pose.bones, bases, strict=True):
        # Only where it changed, since setting a matrix takes Euler angles the short way round.
        if posed.matrix_basis != basis:
            posed.matrix_basis = basis
    for name, value in switches.items():
        rig[name] = value
    if rig.matrix_basis != place:
        rig.matrix_basis = place
    rig.update_tag()


def has_edited_bones(rig: Object) -> bool:
    """Whether the user has moved, rolled or re-parented a joint. The bones must have their own names."""
    record = shaped_record(rig)
    fitted, bones = Skeleton.of(record), [armature_of(rig).bones[name] for name in record.joint_names]
    moves = np.array([bone.head_local for bone in bones]) - fitted.rest_joints
    turns = [np.abs(np.subtract(bone[_AXES], _axes(bone))).max() for bone in bones if bone.get(_AXES)]
    parents = [fitted.names[parent] if parent >= 0 else ROOT for parent in fitted.parents]
    return (
        np.ptp(moves, axis=0).max() > _NUDGE * record.units_per_metre
        or max(turns, default=0) > _NUDGE
        or [bone.parent and bone.parent.name for bone in bones] != parents
    )


def _axes(bone: Bone) -> list[float]:
    return np.ravel(np.array(bone.matrix_local.to_3x3())).tolist()


def drop_unused_bones(context: Context, rig: Object, names: list[str]) -> None:
    """Those that carry a bone, an object or some skin stay."""
    if not names:
        return
    used = {bone.parent.name for bone in armature_of(rig).bones if bone.parent and bone.name not in names}
    for each in context.scene.objects:
        used.add(each.parent_bone if each.parent == rig else "")
        used.update(each.vertex_groups.keys() if each.find_armature() == rig else ())
        owners = [each, *(each.pose.bones if each.pose else ())]
        constraints: list[Any] = [constraint for owner in owners for constraint in owner.constraints]
        used.update(
            one.subtarget for one in constraints if getattr(one, "subtarget", "") and one.target == rig
        )
    with editing(context, rig) as bones:
        for name in set(names).intersection(bones.keys()) - used:
            bones.remove(bones[name])


def write_bones(context: Context, rig: Object, skeleton: Skeleton) -> None:
    """Add or move the skeleton's bones. Others keep their place beside the joint that carries them."""
    rig.hide_viewport = False
    rig.hide_set(False)
    with editing(context, rig) as bones:
        before = {bone.name: (bone.head.copy(), bone.tail.copy()) for bone in bones}
        root, *joints = (bones.get(name) or bones.new(name) for name in (ROOT, *skeleton.names))
        for bone in joints:
            bone.use_connect = False
        root.head, root.tail, root.use_deform = (0, 0, 0), (0, 0.3 * skeleton.rest_joints[0, 2], 0), False
        for joint, bone in enumerate(joints):
            bone.head, bone.tail = skeleton.rest_joints[joint].tolist(), tail(skeleton, joint).tolist()
            bone.align_roll(z_axis(bone.name))
            bone.parent = joints[skeleton.parents[joint]] if joint else root
        for joint, bone in enumerate(joints[1:], 1):
            bone.use_connect = aim(skeleton, skeleton.parents[joint]) == joint
        for bone in (bone for bone in bones if bone != root and bone not in joints):
            carrier = next((each for each in bone.parent_recursive if each in joints), None)
            if carrier and carrier.name in before:
                (head, tip), move = before[bone.name], carrier.head - before[carrier.name][0]
                bone.head, bone.tail = bone.head if bone.use_connect else head + move, tip + move
    for name in (ROOT, *skeleton.names):
        written = armature_of(rig).bones[name]
        written[_JOINT], written[_AXES] = name, _axes(written)
        if followed := followed_joint(name):
            follow_halfway(rig, name, followed)


def aim(skeleton: Skeleton, joint: int) -> int | None:
    """The joint at the far end of a joint's bone, if there is one."""
    if skeleton.names[joint] == "head":
        return None
    if AIMS.get(skeleton.names[joint]) in skeleton.names:
        return skeleton.names.index(AIMS[skeleton.names[joint]])
    return skeleton.parents.index(joint) if joint in skeleton.parents else None


def tail(skeleton: Skeleton, joint: int) -> Array:
    name, head = skeleton.names[joint], skeleton.rest_joints[joint]
    if followed := followed_joint(name):
        return head + (tail(skeleton, skeleton.names.index(followed)) - head) / 4
    if (child := aim(skeleton, joint)) is not None:
        return skeleton.rest_joints[child]
    onward = head - skeleton.rest_joints[skeleton.parents[joint]]
    if skeleton.names[skeleton.parents[joint]] == "head":
        return head + np.linalg.norm(onward) * (2 if name == "jaw" else 0.3) * FORWARD
    if name == "head":
        return head + 2 * np.linalg.norm(onward) * UP
    return head + (onward * np.array([0.4, 0.4, 0]) if name.endswith("foot") else 0.8 * onward)


def z_axis(name: str) -> Array:
    """Where the bone's tip goes in a positive turn about X."""
    part = (followed_joint(name) or name).removeprefix("left_").removeprefix("right_").rstrip("123")
    if part in ("hip", "knee"):
        return -FORWARD
    if part in ("pelvis", "spine", "neck", "head", "collar", "shoulder", "elbow"):
        return FORWARD
    return -UP


def follow_halfway(rig: Object, name: str, followed: str) -> None:
    armature, constraints = armature_of(rig), rig.pose.bones[name].constraints
    if any(constraint.type == "COPY_ROTATION" for constraint in constraints):
        return
    hidden = armature.collections_all.get(VOLUME_COLLECTION) or armature.collections.new(VOLUME_COLLECTION)
    hidden.is_visible = False
    hidden.assign(armature.bones[name])
    copy: Any = constraints.new("COPY_ROTATION")
    copy.name, copy.target, copy.subtarget, copy.influence = "Halfway", rig, followed, 0.5
    copy.owner_space = copy.target_space = "LOCAL"
