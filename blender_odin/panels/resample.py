"""The resampler's options."""

from bpy.types import Context

from ..settings import scene_settings
from .base import Sidebar, draw_settings


class ODIN_PT_resample(Sidebar):
    bl_label = "Resample"
    bl_order = 90
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Context) -> None:
        self.layout.operator("odin.resample", icon="OUTLINER_OB_POINTCLOUD")
        draw_settings(self.layout, context, "ratio", active=not scene_settings(context).count)
        draw_settings(self.layout, context, "count", "drop_strays")


CLASSES = (ODIN_PT_resample,)
