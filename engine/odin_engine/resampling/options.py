"""What a caller can ask of the resampler."""

from dataclasses import dataclass

from odin_engine.errors import OdinError

MAX_RATIO = 16


@dataclass(frozen=True)
class ResampleOptions:
    ratio: float = 1.0
    """Points out for each point in: 1 denoises, more upsamples and less thins."""
    count: int | None = None
    """Points out, in place of a ratio."""
    drop_strays: bool = False
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        if not 0 < self.ratio <= MAX_RATIO:
            raise OdinError(f"The ratio must be above 0 and at most {MAX_RATIO}, not {self.ratio:g}.")
        if self.count is not None and self.count < 1:
            raise OdinError(f"The count must be at least 1, not {self.count}.")
        if self.count is not None and self.ratio != 1:
            raise OdinError("Give a ratio or a count, not both.")
        if not 0 <= self.seed < 2**63:
            raise OdinError(f"The seed must be from 0 to {2**63 - 1}, not {self.seed}.")

    def count_from(self, available: int) -> int:
        """How many points to make of so many."""
        if self.count is not None and self.count > MAX_RATIO * available:
            raise OdinError(
                f"{self.count:,} points is more than {MAX_RATIO} times the cloud's {available:,}."
            )
        return self.count or max(1, round(self.ratio * available))
