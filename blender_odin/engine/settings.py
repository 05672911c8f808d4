"""The preferences that say which Python runs the engine, and for how long."""

from typing import cast

import bpy
from bpy.props import FloatProperty, StringProperty

ADD_ON = str(__package__).rpartition(".")[0]


class EngineSettings:
    engine_python: StringProperty(
        name="Engine Python",
        description="The Python program of an environment that has ODin's engine installed, "
        "such as one with CUDA. Leave empty for the bundled engine",
        subtype="FILE_PATH",
    )
    idle_minutes: FloatProperty(
        name="Keep Warm (Minutes)",
        description="Stop the engine, and free its memory, after this long without a job",
        default=10,
        min=0,
        precision=0,
        step=100,
    )
    patience_minutes: FloatProperty(
        name="Give Up After (Minutes)",
        description="Stop a job, a bake or an export that has reported no progress for this long",
        default=10,
        min=0.001,
        soft_min=1,
        precision=0,
        step=100,
    )


def engine_settings() -> EngineSettings:
    return cast(EngineSettings, bpy.context.preferences.addons[ADD_ON].preferences)
