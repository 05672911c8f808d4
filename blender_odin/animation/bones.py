"""Reading and placing the bones of a rig."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import bpy
from bpy.types import Context, Object, PoseBone
from mathutils import Matrix

from ..rig.bones import need_joints, own_bone_names
from ..rig.editing import editable
from .limbs import controlled_limbs


@contextmanager
def as_fitted(rig: Object) -> Iterator[None]:
    """For a tool that knows bones by their joints' names. A linked rig's cannot be renamed for it."""
    if all(joint == name for joint, name in need_joints(rig).items()):
        yield
        return
    with ExitStack() as renaming:
        with _pose_kept(editable(rig)):
            renaming.enter_context(own_bone_names(rig))
        yield
        with _pose_kept(rig):
            renaming.close()


@contextmanager
def _pose_kept(rig: Object) -> Iterator[None]:
    """After a bone is renamed, Blender 5 plays the action again over whatever was not keyed."""
    bases = [posed.matrix_basis.copy() for posed in rig.pose.bones]
    switches = {limb.switch: rig[limb.switch] for limb in controlled_limbs(rig)}
    yield
    bpy.context.view_layer.update()
    for posed, basis in zip(rig.pose.bones, bases, strict=True):
        # Only where it changed, since setting a matrix takes Euler angles the short way round.
        if posed.matrix_basis != basis:
            posed.matrix_basis = basis
    for name, value in switches.items():
        rig[name] = value
    rig.update_tag()


def shown_pose(context: Context, rig: Object) -> dict[str, Matrix]:
    """Every bone in the armature's space, constraints included."""
    rig.update_tag()
    bones = rig.evaluated_get(context.evaluated_depsgraph_get()).pose.bones
    return {name: bone.matrix.copy() for name, bone in bones.items()}


def place(posed: PoseBone, matrix: Matrix, pose: dict[str, Matrix]) -> None:
    """Set a bone's own channels so that it has this matrix, given that its parent is as in `pose`."""
    bone, parent = posed.bone, posed.bone.parent
    above = {"parent_matrix": pose[parent.name], "parent_matrix_local": parent.matrix_local} if parent else {}
    posed.matrix_basis = bone.convert_local_to_pose(matrix, bone.matrix_local, invert=True, **above)
