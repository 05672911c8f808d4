"""The worker process: started by the first job, kept warm for the next, and stopped when idle."""

import bpy

from .child import Child
from .interpreter import Interpreter, interpreter_for
from .settings import engine_settings

current: Child | None = None
current_interpreter: Interpreter | None = None


def take_worker() -> Child:
    """The warm worker, or a new one. It stays up until `release_worker` or `stop_worker`."""
    global current, current_interpreter
    cancel_idle_stop()
    interpreter = interpreter_for(engine_settings().engine_python)
    if current and not (current.is_alive() and current_interpreter == interpreter):
        stop_worker()
    current, current_interpreter = current or interpreter.start("odin_engine.worker"), interpreter
    return current


def release_worker() -> None:
    bpy.app.timers.register(stop_worker, first_interval=60 * engine_settings().idle_minutes, persistent=True)


def stop_worker() -> None:
    global current
    cancel_idle_stop()
    if current:
        current.stop()
    current = None


def cancel_idle_stop() -> None:
    if bpy.app.timers.is_registered(stop_worker):
        bpy.app.timers.unregister(stop_worker)
