"""What every operator shares: when it is available, the panel's settings, and how errors are shown."""

from typing import Any, ClassVar

from bpy.types import Context, Event, Operator

from ..errors import UserError
from ..rig.members import active_rig
from ..scene.editing import all_or_nothing
from ..settings import scene_settings

Status = set[Any]


class OdinOperator(Operator):
    """Subclasses write `run`, and raise UserError from it or from `require` to refuse."""

    # Without REGISTER, because the redo panel would run the engine again at every drag of a slider.
    bl_options: Any = {"UNDO"}  # noqa: RUF012
    needs_rig: ClassVar[bool] = False
    modes: ClassVar[tuple[str, ...]] = ("OBJECT", "POSE")

    @classmethod
    def require(cls, context: Context) -> None:
        """Called at every redraw, so it must be quick."""
        if context.mode not in cls.modes:
            raise UserError("Switch to Object Mode first.")
        if cls.needs_rig:
            active_rig(context)

    @classmethod
    def poll(cls, context: Context) -> bool:
        try:
            cls.require(context)
        except UserError as error:
            cls.poll_message_set(str(error))
            return False
        return True

    def run(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> Status:
        try:
            with all_or_nothing(context):
                self.run(context)
        except UserError as error:
            return self.refuse(error)
        return {"FINISHED"}

    def invoke(self, context: Context, event: Event) -> Status:
        self.take_settings(context)
        return self.execute(context)

    def take_settings(self, context: Context) -> None:
        """A click uses the panel's settings. A script gets the defaults and what it passes."""
        settings = scene_settings(context)
        for name in set(settings.bl_rna.properties.keys()) - {"name", "rna_type"}:
            if hasattr(self.properties, name) and not self.properties.is_property_set(name):
                setattr(self, name, getattr(settings, name))

    def refuse(self, error: UserError) -> Status:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}
