"""Following a child process through one job, by the events that it appends to a file in the job's folder.

`odin_engine/worker.py` describes them. The second Blender writes the same.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

from ..errors import UserError
from .child import Child
from .settings import engine_settings

EVENTS = "events.jsonl"


class Events:
    def __init__(self, child: Child, folder: Path, first_stage: str) -> None:
        self.child, self.file = child, folder / EVENTS
        self.stage, self.share = first_stage, 0.0
        self.notices: list[str] = []
        self.ended_cleanly = False
        """With a result or a refusal. After a fault, the child's state is unknown."""
        self._bytes_read, self._last_heard = 0, time.monotonic()
        self.file.touch()

    def poll(self) -> bool:
        """Whether the job is done. It never blocks, and raises if the child refuses, fails, dies or hangs."""
        os.utime(self.file.parent)
        # Asked first, so that a child's last words are read before its death is reported.
        alive = self.child.is_alive()
        for event in self._new_events():
            self._last_heard = time.monotonic()
            if "notice" in event:
                self.notices.append(event["notice"])
            elif "stage" in event:
                self.stage, self.share = event["stage"], event["share"]
            else:
                self.ended_cleanly = "traceback" not in event
                print(event.get("traceback", ""), end="", file=sys.stderr)
                if "error" in event:
                    raise UserError(event["error"])
                return True
        if not alive:
            raise UserError(f"{self.child.name} stopped unexpectedly. {self.child.cause_of_death()}")
        patience = engine_settings().patience_minutes
        if time.monotonic() - self._last_heard > 60 * patience:
            raise UserError(f"{self.child.name} was stopped after {patience:.2g} minutes with no progress.")
        return False

    def _new_events(self) -> list[dict[str, Any]]:
        with self.file.open("rb") as file:
            file.seek(self._bytes_read)
            whole_lines = [line for line in file.readlines() if line.endswith(b"\n")]
        self._bytes_read += sum(map(len, whole_lines))
        return [json.loads(line) for line in whole_lines]
