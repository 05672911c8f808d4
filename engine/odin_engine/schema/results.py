"""What a registration gives back, in the scan's own frame and unit."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from odin_engine.body.skeleton import PART_NAMES
from odin_engine.formats.atomic import write_whole
from odin_engine.schema.arrays import FORMAT_VERSION, Arrays, BareArrays, ResultArrays, merged
from odin_engine.schema.binding import Binding

DOUBTFUL = 0.5
"""A confidence under this asks the user to check the fit."""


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
    bare_vertices: Float[np.ndarray, "verts 3"] | None = None
    """Without the offsets: the body under the clothes."""
    girth_spreads_m: Float[np.ndarray, " 24"] | None = None
    """The error to expect in that body's girth at each of SMPL's joints. None for a fit stored by 0.2.0."""

    def summary(self) -> str:
        """One line, which names each part that is unseen or doubtful."""
        parts = dict(zip((name.replace("_", " ") for name in PART_NAMES), self.part_confidence, strict=True))
        unseen = [name for name, chance in parts.items() if chance == 0]
        doubtful = [name for name, chance in parts.items() if 0 < chance < DOUBTFUL]
        notes = ["check this fit"] * (self.confidence < DOUBTFUL)
        if len(unseen) + len(doubtful) < len(parts):
            groups = {"unseen": unseen, "doubtful": doubtful}
            notes += [f"{word}: {', '.join(names)}" for word, names in groups.items() if names]
        return f"confidence {self.confidence:.2f}" + (f" ({'; '.join(notes)})" if notes else "")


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
    others: tuple["Registration", ...] = ()
    """The scan's further people, the more prominent first. Only the first person has them."""

    @property
    def best(self) -> Hypothesis:
        return self.hypotheses[0]

    def arrays(self) -> Arrays:
        """The contents of a result file."""
        best, each = self.best, self.hypotheses
        result = ResultArrays(
            format_version=np.array(FORMAT_VERSION),
            body_name=np.array(self.body_name),
            body_hash=np.array(self.body_hash),
            joint_names=np.array(self.joint_names),
            part_names=np.array(PART_NAMES),
            unit=np.array(self.unit),
            seconds=np.array(self.seconds),
            vertices=best.vertices,
            faces=np.asarray(self.faces),
            joints=best.joints,
            joint_frames=best.joint_frames,
            rest_joints=best.rest_joints,
            poses=best.poses,
            betas=best.betas,
            offsets=best.offsets,
            trans=best.trans,
            scale=np.array(best.scale),
            confidence=np.array(best.confidence),
            part_confidence=best.part_confidence,
            distances=best.distances,
            hypothesis_poses=np.array([one.poses for one in each]),
            hypothesis_betas=np.array([one.betas for one in each]),
            hypothesis_offsets=np.array([one.offsets for one in each]),
            hypothesis_trans=np.array([one.trans for one in each]),
            hypothesis_scale=np.array([one.scale for one in each]),
            hypothesis_confidence=np.array([one.confidence for one in each]),
            hypothesis_part_confidence=np.array([one.part_confidence for one in each]),
            hypothesis_distances=np.array([one.distances for one in each]),
        )
        bare = BareArrays()
        if best.bare_vertices is not None:
            bare["bare_vertices"] = best.bare_vertices
        if best.girth_spreads_m is not None:
            bare["girth_spreads_m"] = best.girth_spreads_m
        arrays = merged(result, bare, self.binding.arrays() if self.binding else {})
        return {key: np.asarray(value) for key, value in arrays.items()}

    def save(self, path: Path | str) -> None:
        with write_whole(Path(path)) as file:
            np.savez(file, **self.arrays())
