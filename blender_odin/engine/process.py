"""The worker process: started by the first job, kept warm for the next, and stopped when idle."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import bpy

from ..errors import UserError
from ..preferences import preferences

LOG_TAIL_BYTES = 4000


class Worker:
    def __init__(self, engine_python: str) -> None:
        self.engine_python = engine_python
        # A file, because a pipe that nobody drains would block the engine.
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        program, environment = own_python(engine_python) if engine_python else bundled_python()
        try:
            self.process = subprocess.Popen(
                [program, "-P", "-m", "odin_engine.worker"],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                bufsize=0,
            )
        except OSError as error:
            self.log.close()
            raise UserError(f"The engine's Python, {program}, cannot be run: {error.strerror}.") from error

    def send(self, request: dict[str, Any]) -> None:
        # The pipe is broken only if the worker is dead, and the next poll says why it is.
        with suppress(OSError):
            self.process.stdin.write(json.dumps(request).encode() + b"\n")

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def cause_of_death(self) -> str:
        self.log.seek(max(0, self.log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        tail = self.log.read().decode(errors="replace").strip()
        print(tail, file=sys.stderr)
        if self.process.returncode < 0:
            return f"It was ended by signal {-self.process.returncode}; memory may have run out."
        return tail.splitlines()[-1] if tail else f"Its exit status was {self.process.returncode}."

    def stop(self) -> None:
        # Leaving the block closes the pipe and reaps the process.
        with self.process, self.log:
            self.process.kill()


def bundled_python() -> tuple[str, dict[str, str]]:
    """Blender's Python, pointed at the folder where Blender unpacked the extension's wheels."""
    spec = find_spec("odin_engine")
    if spec is None or spec.origin is None:
        raise UserError("The engine is missing. Reinstall ODin, or set Engine Python in its preferences.")
    wheels = Path(spec.origin).parent.parent
    return sys.executable, {**os.environ, "PYTHONPATH": str(wheels), "PYTHONNOUSERSITE": "1"}


def own_python(program: str) -> tuple[str, dict[str, str]]:
    """The user's Python, without the variables that would point it at Blender's libraries."""
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONHOME", "PYTHONPATH")}
    return bpy.path.abspath(program), environment


current: Worker | None = None


def take_worker() -> Worker:
    """The warm worker, or a new one. It stays up until `release_worker` or `stop_worker`."""
    global current
    cancel_idle_stop()
    engine_python = preferences().engine_python
    if current and not (current.is_alive() and current.engine_python == engine_python):
        stop_worker()
    current = current or Worker(engine_python)
    return current


def release_worker() -> None:
    bpy.app.timers.register(stop_worker, first_interval=60 * preferences().idle_minutes, persistent=True)


def stop_worker() -> None:
    global current
    cancel_idle_stop()
    if current:
        current.stop()
    current = None


def cancel_idle_stop() -> None:
    if bpy.app.timers.is_registered(stop_worker):
        bpy.app.timers.unregister(stop_worker)
