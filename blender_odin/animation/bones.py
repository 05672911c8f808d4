"""Reading, placing and editing the bones of a rig."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bpy.types import ArmatureEditBones, Context, Object, PoseBone
from mathutils import Matrix

from ..errors import UserError
from ..rig.record import armature_of
from ..scene.editing import select_only, set_mode


def need_bones(rig: Object, names: Iterable[str]) -> None:
    if missing := [name for name in names if name not in armature_of(rig).bones]:
        raise UserError(f'The bone "{missing[0]}" was renamed or removed.')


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


@contextmanager
def editing(context: Context, rig: Object) -> Iterator[ArmatureEditBones]:
    """The rig's edit bones. The mode, the selection and what is hidden are put back afterwards."""
    objects, armature = context.view_layer.objects, armature_of(rig)
    selected, active = list(context.selected_objects), objects.active
    mode, hidden, mirrors = active.mode if active else "OBJECT", rig.hide_get(), armature.use_mirror_x
    set_mode(context, "OBJECT")
    rig.hide_set(False)
    armature.use_mirror_x = False
    try:
        if not rig.visible_get():
            raise UserError(f'"{rig.name}" is disabled in the viewport, so its bones cannot be changed.')
        select_only(context, [rig])
        set_mode(context, "EDIT")
        yield armature.edit_bones
    finally:
        set_mode(context, "OBJECT")
        armature.use_mirror_x = mirrors
        select_only(context, selected)
        objects.active = active
        rig.hide_set(hidden)
        set_mode(context, mode)
