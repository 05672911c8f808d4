"""The requests of one click, run in turn. One that fails does not stop the others."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from bpy.types import Context, Object, Operator

from ..arrays import Arrays, release_memory
from ..errors import UserError
from ..work import Progress, Work, at_once
from .job import Job, Request


@dataclass(frozen=True)
class Step:
    """A request, and what puts its result in the scene and returns the objects to select.

    Undo frees every Blender object that Python holds, so both functions must look their objects up again.
    """

    name: str
    request: Request
    write: Callable[[Context, Any], list[Object]]
    """It gets what `prepare` gives, and the interface waits for it."""
    prepare: Callable[[Context, Any], Work[Any]] = lambda context, result: at_once(result)
    """The slow part of writing, if there is one. It makes drafts, and leaves the scene alone.

    It gets the engine's answer, and names its type from `answers.py`.
    """


def ask(operator: Operator, request: Request, place: int = 0, count: int = 1) -> Work[Arrays]:
    """The engine's answer to one request, which may be one of several."""
    among = f" ({place + 1} of {count})" if count > 1 else ""
    release_memory()
    with closing(Job(request)) as job:
        while True:
            yield Progress(job.stage[:1].upper() + job.stage[1:] + among, (place + job.share) / count, True)
            if (result := job.poll()) is not None:
                break
    for notice in job.notices:
        operator.report({"WARNING"}, notice)
    return result


class Failures:
    def __init__(self, steps: list[Step]) -> None:
        self.several = len(steps) > 1
        self.messages: list[str] = []

    @contextmanager
    def noted(self, step: Step) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.messages.append(f"{step.name}: {error}" if self.several else str(error))
