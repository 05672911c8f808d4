"""Slow work for the preferences. A timer advances it, so it goes on when their window is closed."""

import bpy

from ..errors import UserError
from ..work import Run, Work

POLL_S = 0.2

current: Run[None] | None = None
problem = ""
"""Why the last errand failed."""


def start(errand: Work[None]) -> None:
    global current, problem
    cancel()
    current, problem = Run(errand), ""
    bpy.app.timers.register(advance, persistent=True)


def advance() -> float | None:
    global current, problem
    run, current = current, None
    shown = run.progress
    try:
        current = None if run.advance(0) else run
    except (OSError, UserError) as error:
        problem = str(error)
    if run.progress != shown or not current:
        redraw_preferences()
    return POLL_S if current else None


def cancel() -> None:
    global current
    if bpy.app.timers.is_registered(advance):
        bpy.app.timers.unregister(advance)
    if current:
        current.work.close()
    current = None


def redraw_preferences() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            if area.type == "PREFERENCES":
                area.tag_redraw()
