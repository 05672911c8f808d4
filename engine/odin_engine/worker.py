"""The process that does the engine's work for Blender: `python -m odin_engine.worker`.

A request is one line of JSON on standard input: `protocol`, `task`, `options` and `folder`. The worker reads
`input.npz` from the folder, and appends lines of JSON to `events.jsonl` there: any number with `stage` and
`share` or with a `notice` for the user, then `{"done": true}` once `result.npz` is whole, or one with
`error`. Events go through a file because Blender, which has no threads, can read a file without blocking on
every platform.

The worker exits as soon as its input closes, even in the middle of a job, so it never outlives Blender.
"""

import ctypes
import json
import sys
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from odin_engine.errors import OdinError
from odin_engine.notices import notices_to
from odin_engine.progress import Progress
from odin_engine.tether import listen

PROTOCOL = 4
OTHER_VERSION = "The engine and the extension are of different versions. Install the same of both."
TASK_MODULES = ("formats.tasks", "motion.tasks", "splats.tasks", "worker_tasks")
"""Imported in turn until one has the task, so that only a job which needs PyTorch waits for it."""


def perform(request: dict[str, Any], report: Progress) -> None:
    if request["protocol"] != PROTOCOL:
        raise OdinError(OTHER_VERSION)
    tables = (import_module(f"odin_engine.{module}").TASKS for module in TASK_MODULES)
    task = next((table[request["task"]] for table in tables if request["task"] in table), None)
    if task is None:
        raise OdinError(OTHER_VERSION)
    folder = Path(request["folder"])
    with np.load(folder / "input.npz") as archive:
        arrays = dict(archive)
    np.savez(folder / "result.npz", **task(arrays, request["options"], report))


def outcome(job: Callable[[], None]) -> dict[str, Any]:
    try:
        job()
    except (OdinError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:
        message = f"The engine failed. {type(error).__name__}: {error}"
        return {"error": message, "traceback": traceback.format_exc()}
    return {"done": True}


def release_memory() -> None:
    """glibc keeps what a job has freed, 400 MB after a million points, just when Blender needs the most."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)


def answer(request: dict[str, Any]) -> None:
    def send(event: dict[str, Any]) -> None:
        with Path(request["folder"], "events.jsonl").open("a") as events:
            events.write(json.dumps(event) + "\n")

    def report(stage: str, share: float) -> None:
        send({"stage": stage, "share": float(share)})

    with notices_to(lambda text: send({"notice": text})):
        ending = outcome(lambda: perform(request, report))
    release_memory()
    send(ending)


def main() -> None:
    lines = listen()
    while True:
        answer(json.loads(lines.get()))


if __name__ == "__main__":
    main()
