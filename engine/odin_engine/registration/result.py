"""What a registration gives back, in the scan's own frame and unit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from odin_engine.body.skeleton import PART_NAMES
from odin_engine.formats.atomic import write_whole
from odin_engine.rigging.binding import Binding

FORMAT_VERSION = 1
PER_HYPOTHESIS = ("poses", "betas", "offsets", "trans", "scale", "confidence", "part_confidence", "distances")


@dataclass(frozen=True)
class Hypothesis:
    """`vertices = scale * (SMPL(poses, betas, template + offsets) + trans)`; joints ignore the offsets."""

    vertices: Float[np.ndarray, "verts 3"]
    joints: Float[np.ndarray, "joints 3"]
    joint_frames: Float[np.ndarray, "joints 4 4"]
    rest_joints: Float[np.ndarray, "joints 3"]
    poses: Float[np.ndarray, "joints 3"]
    betas: Float[np.ndarray, " betas"]
    offsets: Float[np.ndarray, "verts 3"]
    trans: Float[np.ndarray, " 3"]
    scale: float
    confidence: float
    part_confidence: Float[np.ndarray, " parts"]
    distances: Float[np.ndarray, " verts"]
    """From each vertex to the scan."""


@dataclass(frozen=True)
class Registration:
    body_name: str
    body_hash: str
    joint_names: tuple[str, ...]
    faces: Int[np.ndarray, "faces 3"]
    hypotheses: tuple[Hypothesis, ...]
    """The best first. There are others only where they differ and explain the scan about as well."""
    binding: Binding | None
    seconds: float
    unit: str = ""
    """The unit that the scan was fitted at, given or guessed. Empty where the scale was solved."""

    @property
    def best(self) -> Hypothesis:
        return self.hypotheses[0]

    def arrays(self) -> dict[str, np.ndarray]:
        """The contents of a result file."""
        about = {
            key: getattr(self, key)
            for key in ("body_name", "body_hash", "joint_names", "faces", "seconds", "unit")
        }
        others = {
            f"hypothesis_{key}": [getattr(one, key) for one in self.hypotheses] for key in PER_HYPOTHESIS
        }
        skin = self.binding.arrays() if self.binding else {}
        whole = (
            {"format_version": FORMAT_VERSION, "part_names": PART_NAMES}
            | about
            | vars(self.best)
            | others
            | skin
        )
        return {key: np.asarray(value) for key, value in whole.items()}

    def save(self, path: Path | str) -> None:
        with write_whole(Path(path)) as file:
            np.savez(file, **self.arrays())
