"""Reading and placing the bones of a rig."""

from bpy.types import Context, Object, PoseBone
from mathutils import Matrix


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
