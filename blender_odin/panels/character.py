"""From a rigged scan to a game: correct, bake and export."""

from bpy.types import Context

from .base import Sidebar, draw_choices, draw_settings


class ODIN_PT_character(Sidebar):
    bl_label = "Character"
    bl_order = 20

    def draw(self, context: Context) -> None:
        layout = self.layout
        column = layout.column(align=True)
        column.operator("odin.select_rebuilt", icon="FACESEL")
        draw_choices(column, "mark", "kind", "GROUP_VERTEX")
        column.operator("odin.rebind", icon="FILE_REFRESH")
        layout.operator("odin.make_game_character", icon="MOD_DECIM")
        draw_settings(layout, context, "triangles", "levels")
        layout.operator("odin.bake_colours", icon="TEXTURE")
        draw_settings(layout, context, "resolution")
        draw_choices(layout, "export_character", "target", "EXPORT")


CLASSES = (ODIN_PT_character,)
