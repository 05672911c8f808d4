"""`odin doctor`, run as the worker is run, but in a process of its own so that no job waits for it."""

import json
from typing import Any

from ..engine.interpreter import Interpreter
from ..errors import UserError
from ..work import Progress, Work
from . import errands

Diagnosis = dict[str, Any]
"""The fields of the engine's `Diagnosis`."""

asked: Interpreter | None = None
answer: Diagnosis | None = None


def diagnose(interpreter: Interpreter, stage: str, share: float) -> Work[Diagnosis]:
    doctor = interpreter.start("odin_engine", "doctor", "--json")
    try:
        while doctor.is_alive():
            yield Progress(stage, share, waiting=True)
        for line in doctor.last_words().splitlines():
            if line.startswith('{"facts"'):
                return json.loads(line)
        raise UserError(f"The engine does not start. {doctor.cause_of_death()}")
    finally:
        doctor.stop()


def check(interpreter: Interpreter) -> Work[None]:
    global asked, answer
    asked, answer = interpreter, None
    answer = yield from diagnose(interpreter, "Asking the engine", 0.0)


def check_once(interpreter: Interpreter) -> None:
    if interpreter != asked and not errands.current:
        errands.start(check(interpreter))
