"""The first panel: the main buttons, their options, and the progress of any job."""

from bpy.types import Context

from ..operators import gradual
from ..settings import scene_settings
from .base import Sidebar, draw_settings


class ODIN_PT_register(Sidebar):
    bl_label = "Scan"
    bl_order = 0

    def draw(self, context: Context) -> None:
        layout = self.layout
        column = layout.column(align=True)
        column.operator("odin.import_scan", icon="IMPORT")
        column.operator("odin.add_sample_scan", icon="ADD")
        column = layout.column(align=True)
        row = column.row(align=True)
        row.scale_y = 1.5
        if run := gradual.running:
            row.progress(text=run.progress.stage, factor=run.progress.share)
            # Otherwise clicks are held back, and only Esc cancels.
            if run.progress.waiting:
                row.operator("odin.cancel", text="", icon="X")
        else:
            row.operator("odin.rig_scan", icon="MOD_ARMATURE")
        column.operator("odin.register_scan", icon="ARMATURE_DATA")
        header, options = layout.panel("odin_options", default_closed=True)
        header.label(text="Options")
        if options:
            draw_settings(options, context, "quality", "unit")
            draw_settings(options, context, "height", active=scene_settings(context).unit == "AUTO")
            draw_settings(options, context, "seed", "separately", "fingers", "keep_volume")


CLASSES = (ODIN_PT_register,)
