"""The button beside the progress bar."""

from bpy.types import Context, Operator

from . import engine_operator
from .base import Status


class Cancel(Operator):
    """Stop the engine and leave the scene as it is"""

    bl_idname = "odin.cancel"
    bl_label = "Cancel"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return engine_operator.running is not None

    def execute(self, context: Context) -> Status:
        engine_operator.stop_running()
        return {"FINISHED"}


CLASSES = (Cancel,)
