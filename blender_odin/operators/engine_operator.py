"""Operators that ask the engine for something, and put it in the scene."""

from typing import ClassVar

from bpy.types import Context, Object

from ..arrays import release_memory
from ..engine.queue import Failures, Step, ask
from ..errors import UserError
from ..scene.editing import all_or_nothing, select_only, set_mode
from ..scene.framing import frame
from ..work import Work
from .gradual import GradualOperator


class EngineOperator(GradualOperator):
    """Subclasses write `plan`."""

    frames_result: ClassVar[bool] = False
    """Whether a click brings what it made into view, as a file may be of any size and anywhere."""

    def plan(self, context: Context) -> list[Step]:
        raise NotImplementedError

    def work(self, context: Context) -> Work[None]:
        yield from self.carry_out(context, self.plan(context))

    def carry_out(self, context: Context, steps: list[Step]) -> Work[None]:
        """For an operator that writes `work` itself, because its planning is slow."""
        failures, answered, prepared = Failures(steps), [], []
        for place, step in enumerate(steps):
            with failures.noted(step):
                answered.append((step, (yield from ask(self, step.request, place, len(steps)))))
        for step, result in answered:
            with failures.noted(step):
                if context.mode != "POSE":
                    set_mode(context, "OBJECT")
                prepared.append((step, (yield from step.prepare(context, result))))

        release_memory()
        made: list[Object] = []
        active, was_posing = context.active_object, context.mode == "POSE"
        for step, draft in prepared:
            with failures.noted(step), all_or_nothing(context):
                set_mode(context, "OBJECT")
                made += step.write(context, draft)
        if len(failures.messages) == len(steps):
            raise UserError("\n".join(failures.messages))
        for message in failures.messages:
            self.report({"WARNING"}, message)
        if made:
            select_only(context, made)
            if self.frames_result and self.options.is_invoke:
                frame(context, made)
        if was_posing and context.active_object == active:
            set_mode(context, "POSE")
        release_memory()
