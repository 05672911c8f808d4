"""What a caller may choose. No torch here, so that the command's help is quick."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from odin_engine.body.skeleton import BODY_JOINTS, SMPL_NAMES
from odin_engine.errors import OdinError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
HUMAN_HEIGHTS_M = (0.5, 2.6)
"""From a newborn to about the tallest person measured."""
GENDERS = ("neutral", "female", "male")
QUALITIES = ("fast", "balanced", "best", "paper")


@dataclass(frozen=True)
class Options:
    quality: str = "balanced"
    unit: str | None = None
    """The scan's unit, where it is known. The betas then carry the person's true size."""
    height_m: float | None = None
    """The person's standing height, where that is known instead."""
    seed: int = 0
    fingers: bool = False
    """Fit SMPL-H's 52 joints, not SMPL's 24."""
    skin: bool = False
    """Also bind the scan's own vertices to the skeleton."""
    device: str = "auto"
    weights: Path | str | None = None
    """A file from `odin train registration`, in place of the shipped network."""
    body: Path | str | None = None
    """A SMPL, SMPL-H or SMPL-X file, or its folder. The result is then in that model's parameters."""
    gender: str | None = None
    """Which of the folder's models; otherwise the neutral one, or the only one."""
    betas: int = 10
    """How many of that model's shape components are fitted."""
    topology: Path | str | None = None
    """A mesh of a person at rest, whose vertices, polygons and UVs the result takes."""
    vposer: Path | str | None = None
    """A VPoser checkpoint, or its folder, in place of the built-in pose prior."""
    cache: Path | str | None = None
    """Where links to `body` and `topology` are kept; otherwise the user's cache folder."""
    people: int | None = None
    """At most so many of a scan's people, the most prominent; otherwise all."""

    def __post_init__(self) -> None:
        if self.quality not in QUALITIES:
            raise OdinError(f"The quality must be one of {', '.join(QUALITIES)}, not {self.quality!r}.")
        if self.unit is not None and self.unit not in METRES_PER_UNIT:
            raise OdinError(f"The unit must be one of {', '.join(METRES_PER_UNIT)}, not {self.unit!r}.")
        if self.unit is not None and self.height_m is not None:
            raise OdinError("Give the scan's unit or the person's height, not both: each fixes the scale.")
        low, high = HUMAN_HEIGHTS_M
        if self.height_m is not None and not low <= self.height_m <= high:
            raise OdinError(f"The height is in metres, from {low} to {high}; {self.height_m:g} is not.")
        if self.gender is not None and self.gender not in GENDERS:
            raise OdinError(f"The gender must be one of {', '.join(GENDERS)}, not {self.gender!r}.")
        if self.betas < 1:
            raise OdinError(f"The number of betas must be 1 or more, not {self.betas}.")
        if self.people is not None and self.people < 1:
            raise OdinError(f"The number of people must be 1 or more, not {self.people}.")
        if self.seed < 0:
            raise OdinError(f"The seed must be 0 or more, not {self.seed}.")


@dataclass(frozen=True)
class Pin:
    """A joint or a vertex of the body, which refining keeps at a place in the scan's frame."""

    place: Sequence[float]
    joint: str | None = None
    vertex: int | None = None

    def __post_init__(self) -> None:
        if (self.joint is None) == (self.vertex is None):
            raise OdinError("A pin needs a joint or a vertex, and not both.")
        if self.joint is not None and self.joint not in SMPL_NAMES[:BODY_JOINTS]:
            raise OdinError(
                f"{self.joint!r} cannot be pinned. These can: {', '.join(SMPL_NAMES[:BODY_JOINTS])}."
            )
        if len(self.place) != 3 or not all(map(math.isfinite, self.place)):
            raise OdinError("A pin's place must be three finite numbers.")
