"""How much work each quality does, and by which strategy."""

from dataclasses import dataclass, replace

from odin_engine.registration.fit.schedule import (
    BRIEF,
    FINE,
    ByDoubt,
    ChamferDescent,
    GaussNewton,
    Refinement,
)
from odin_engine.registration.predict.prediction import Sampling

POINTS_FOR_FINGERS = 40_000
"""7 mm apart, which gives each hand several hundred."""


@dataclass(frozen=True)
class Effort:
    sampling: Sampling
    refinement: Refinement
    detail_points: int
    searches_limbs: bool = True

    def points(self, fingers: bool) -> int:
        """How many of a scan's points a candidate needs."""
        return max(self.detail_points, POINTS_FOR_FINGERS * fingers)


EFFORTS = {
    "fast": Effort(
        Sampling(samples=4, diffusion_steps=4, hypotheses=2, first_samples=3),
        BRIEF,
        8_000,
        False,
    ),
    "balanced": Effort(
        Sampling(samples=8, diffusion_steps=4, hypotheses=4, first_samples=3), ByDoubt(), 16_000
    ),
    "best": Effort(
        Sampling(samples=32, diffusion_steps=6, hypotheses=8),
        GaussNewton(fine=replace(FINE, steps=14)),
        50_000,
    ),
    "paper": Effort(Sampling(samples=1, diffusion_steps=100, hypotheses=1), ChamferDescent(), 8_000, False),
}
