"""One request to the worker. `odin_engine/worker.py` describes the protocol."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Arrays
from .events import Events
from .folders import new_job_folder
from .process import release_worker, stop_worker, take_worker

PROTOCOL = 4


@dataclass(frozen=True)
class Request:
    task: str
    options: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)


class Job:
    """Starts on creation. Never blocks: the caller polls it, and closes it whatever happens."""

    def __init__(self, request: Request) -> None:
        self.scratch = new_job_folder()
        self.folder = Path(self.scratch.name)
        try:
            self.worker = take_worker()
            np.savez(self.folder / "input.npz", **request.arrays)
            self.events = Events(self.worker, self.folder, "Starting the engine")
            header = {"protocol": PROTOCOL, "task": request.task, "options": request.options}
            self.worker.send({**header, "folder": str(self.folder)})
        except BaseException:
            stop_worker()
            self.scratch.cleanup()
            raise

    @property
    def stage(self) -> str:
        return self.events.stage

    @property
    def share(self) -> float:
        return self.events.share

    @property
    def notices(self) -> list[str]:
        return self.events.notices

    def poll(self) -> Arrays | None:
        """The result, once there is one."""
        if not self.events.poll():
            return None
        with np.load(self.folder / "result.npz") as result:
            return dict(result)

    def close(self) -> None:
        """End the job. A worker still at it is killed, which is immediate and frees the GPU."""
        if self.events.ended_cleanly:
            release_worker()
        else:
            stop_worker()
        self.scratch.cleanup()
