"""Changing a rig: whether it may be changed, and its bones in Edit Mode."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bpy.types import ArmatureEditBones, Context, Object

from ..errors import UserError
from ..scene.editing import select_only, set_mode
from .record import armature_of


def editable(rig: Object) -> Object:
    if rig.library or rig.data.library or rig.override_library:
        raise UserError(f'"{rig.name}" is linked from another file, so it cannot be changed here.')
    return rig


def animatable(rig: Object) -> Object:
    if rig.library:
        raise UserError(f'"{rig.name}" is linked from another file. Make a library override to animate it.')
    return rig


def need_bones(rig: Object, names: Iterable[str]) -> None:
    if missing := [name for name in names if name not in armature_of(rig).bones]:
        raise UserError(f'The bone "{missing[0]}" was renamed or removed.')


@contextmanager
def unevaluated(objects: Iterable[Object]) -> Iterator[None]:
    """Disable these for a block that would otherwise have Blender skin them again at each of its steps."""
    enabled = [each for each in objects if each.visible_get() and not (each.library or each.override_library)]
    selected = [each for each in enabled if each.select_get()]
    for each in enabled:
        each.hide_viewport = True
    try:
        yield
    finally:
        for each in enabled:
            each.hide_viewport = False
        for each in selected:
            each.select_set(True)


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
            raise UserError(
                f'"{rig.name}" is in a hidden collection or disabled, so its bones cannot be changed.'
            )
        select_only(context, [rig])
        with unevaluated(rig.children):
            try:
                set_mode(context, "EDIT")
                yield armature.edit_bones
            finally:
                set_mode(context, "OBJECT")
    finally:
        armature.use_mirror_x = mirrors
        select_only(context, selected)
        objects.active = active
        rig.hide_set(hidden)
        set_mode(context, mode)
