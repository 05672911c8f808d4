"""Operators that take a while: modal when clicked, and blocking in a script."""

from typing import Any

from bpy.types import Context, Event

from ..errors import UserError
from ..scene.drafts import discard_drafts
from ..work import Run, Work, complete
from .base import OdinOperator, Status

TICK_S, SLICE_S = 0.05, 0.1
"""How often a tick comes, and how long it may go on working."""
DRAGGING = ("TRANSFORM_OT", "SCULPT_OT", "PAINT_OT", "MESH_OT")
NAVIGATION = ("MIDDLEMOUSE", "WHEELUPMOUSE", "WHEELDOWNMOUSE")

running: Run[Status] | None = None
"""There is one worker and one progress bar, so there is at most one."""


class GradualOperator(OdinOperator):
    """Subclasses write `work`, and change the scene only after its last yield, so it is one undo step."""

    mine: Run[Status] | None = None

    def work(self, context: Context) -> Work[None]:
        raise NotImplementedError

    @classmethod
    def require(cls, context: Context) -> None:
        if running:
            raise UserError("ODin is still working. Press Esc to cancel.")
        super().require(context)

    def guarded_work(self, context: Context) -> Work[Status]:
        try:
            yield from self.work(context)
        except UserError as error:
            return self.refuse(error)
        except OSError as error:
            return self.refuse(
                UserError(f"ODin's temporary files cannot be used: {error.strerror or error}.")
            )
        except ReferenceError:
            return self.refuse(UserError(f"Something that {self.bl_label} was using has been removed."))
        finally:
            discard_drafts()
        return {"FINISHED"}

    def execute(self, context: Context) -> Status:
        global running
        # A file browser calls this too, long after `poll`.
        try:
            self.require(context)
        except UserError as error:
            return self.refuse(error)
        if not self.options.is_invoke:
            return complete(self.guarded_work(context))
        running = self.mine = Run(self.guarded_work(context))
        self.status = ""
        self.timer = context.window_manager.event_timer_add(TICK_S, window=context.window)
        # The first tick is now, so that the work is on what is selected now.
        if ended := self.tick(context, self.mine):
            return ended
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Status:
        run = running
        if run is None or run is not self.mine or (event.type == "ESC" and event.value == "PRESS"):
            self.cancel(context)
            self.report({"WARNING"}, f"{self.bl_label} was cancelled.")
            return {"CANCELLED"}
        if event.type == "TIMER" and not user_is_dragging(context):
            return self.tick(context, run) or {"PASS_THROUGH"}
        may_edit = event.value in ("PRESS", "DOUBLE_CLICK") and event.type not in NAVIGATION
        return {"RUNNING_MODAL" if may_edit and not run.progress.waiting else "PASS_THROUGH"}

    def tick(self, context: Context, run: Run[Status]) -> Status | None:
        try:
            ended = run.advance(SLICE_S)
        except BaseException:
            self.cancel(context)
            raise
        if ended:
            self.cancel(context)
            return run.result
        status = f"ODin: {run.progress.stage}, {run.progress.share:.0%}. Esc cancels."
        # Each redraw takes time from the engine.
        if status != self.status:
            self.status = status
            show_status(context, status)
        return None

    def cancel(self, context: Context) -> None:
        """Blender also calls this when it opens another file, quits, or closes the file browser."""
        if self.mine is None:
            return
        if running is self.mine:
            stop_running()
        self.mine = None
        context.window_manager.event_timer_remove(self.timer)
        show_status(context, None)


def stop_running() -> None:
    global running
    run, running = running, None
    if run:
        run.work.close()


def user_is_dragging(context: Context) -> bool:
    """Changing the mode or the selection under a running tool would corrupt what it holds."""
    tools: Any = context.window.modal_operators
    return any(tool.bl_idname.startswith(DRAGGING) for tool in tools)


def show_status(context: Context, text: str | None) -> None:
    # There is no workspace or window while Blender quits.
    if context.workspace:
        context.workspace.status_text_set(text)
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if area.type == "VIEW_3D" and region.type == "UI":
                    region.tag_redraw()
