"""The first panel: the main button, its options, and the progress of any job."""

from bpy.types import Context

from ..operators import gradual
from ..settings import scene_settings
from .base import Sidebar, draw_settings


class ODIN_PT_register(Sidebar):
    bl_label = "Register"
    bl_order = 0

    def draw(self, context: Context) -> None:
        layout = self.layout
        row = layout.row(align=True)
        row.scale_y = 1.5
        if run := gradual.running:
            row.progress(text=run.progress.stage, factor=run.progress.share)
            # Otherwise clicks are held back, and only Esc cancels.
            if run.progress.waiting:
                row.operator("odin.cancel", text="", icon="X")
        else:
            row.operator("odin.register_scan", icon="ARMATURE_DATA")
        draw_settings(layout, context, "quality", "unit")
        draw_settings(layout, context, "height", active=scene_settings(context).unit == "AUTO")
        draw_settings(layout, context, "seed", "separately")
        column = layout.column(align=True)
        column.operator("odin.import_scan", icon="IMPORT")
        column.operator("odin.add_sample_scan", icon="ADD")


CLASSES = (ODIN_PT_register,)
