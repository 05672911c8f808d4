"""Long work as a generator, which a script runs in one go and the interface a little at a time."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

Result = TypeVar("Result")
POLL_S = 0.01


@dataclass(frozen=True)
class Progress:
    stage: str
    share: float
    waiting: bool = False
    """For another process. The user may then do anything, undo included, so hold no Blender data."""


Work = Generator[Progress, None, Result]
"""It may be closed at any yield, and must then leave nothing behind."""


class Run(Generic[Result]):
    """Work under way, which a timer or a loop advances. Whoever gives it up closes `work`."""

    result: Result

    def __init__(self, work: Work[Result]) -> None:
        self.work, self.progress = work, Progress("Starting", 0.0, waiting=True)

    def advance(self, seconds: float) -> bool:
        """Go on until the work waits, ends or has had its time, and say whether there is a `result`."""
        until = time.perf_counter() + seconds
        try:
            self.progress = next(self.work)
            while not self.progress.waiting and time.perf_counter() < until:
                self.progress = next(self.work)
        except StopIteration as stop:
            self.result = stop.value
            return True
        return False


def complete(work: Work[Result]) -> Result:
    run = Run(work)
    with closing(work):
        while not run.advance(math.inf):
            time.sleep(POLL_S)
    return run.result


def at_once(result: Result) -> Work[Result]:
    yield from ()
    return result


def in_batches(stage: str, count: int, size: int, do: Callable[[slice], Result]) -> Work[list[Result]]:
    results = []
    for start in range(0, count, size):
        yield Progress(stage, start / count)
        results.append(do(slice(start, start + size)))
    return results
