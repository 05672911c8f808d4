"""How long jobs report where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of a stage and the share of the whole job that is done."""


def silent(stage: str, share: float) -> None:
    """The Progress that reports to nobody."""


def within(report: Progress, start: float, end: float) -> Progress:
    """A Progress for a step that takes up `start` to `end` of a larger job."""
    return lambda stage, share: report(stage, start + share * (end - start))
