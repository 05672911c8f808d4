"""The add-on's preferences: the engine's device and Python, its patience, and the user's own files."""

from typing import cast

import bpy
from bpy.types import AddonPreferences, Context

from .engine.settings import ADD_ON, EngineSettings
from .gpu.drawing import draw_device
from .own_files import OwnFiles


class Preferences(EngineSettings, OwnFiles, AddonPreferences):
    bl_idname = ADD_ON

    def draw(self, context: Context) -> None:
        self.layout.use_property_split = True
        draw_device(self.layout, context, self.engine_python)
        for name in ("engine_python", "idle_minutes", "patience_minutes"):
            self.layout.prop(self, name)
        self.draw_own_files(self.layout)


def preferences() -> Preferences:
    return cast(Preferences, bpy.context.preferences.addons[ADD_ON].preferences)
