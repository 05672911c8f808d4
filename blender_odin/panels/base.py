"""What the panels share."""

from typing import Any

import bpy
from bpy.types import Context, Panel, UILayout

from ..rig.members import rig_of
from ..settings import scene_settings


class Sidebar(Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "ODin"


class RigSidebar(Sidebar):
    """Shown while a rig, or one of its meshes, is active."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return rig_of(context.active_object) is not None


def draw_choices(layout: UILayout, name: str, choice: str, icon: Any) -> None:
    """An operator as a menu of one option's values. Blender does not dim these as it does buttons."""
    operator, row = getattr(bpy.ops.odin, name), layout.row(align=True)  # type: ignore[attr-defined]
    row.active = operator.poll()
    row.operator_menu_enum(f"odin.{name}", choice, text=operator.get_rna_type().name, icon=icon)


def draw_settings(layout: UILayout, context: Context, *names: str, active: bool = True) -> None:
    column = layout.column()
    column.use_property_split, column.use_property_decorate, column.active = True, False, active
    for name in names:
        column.prop(scene_settings(context), name)
