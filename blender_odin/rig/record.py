"""What a rig remembers of its registration. Plain custom properties, so a .blend needs no extension."""

from dataclasses import dataclass, field, fields
from typing import Any, cast

import numpy as np
from bpy.types import Armature, Object

from ..answers import FitAnswer
from ..arrays import Array, Arrays
from ..errors import UserError

KEY = "odin"
FORMAT = 2
DOUBTFUL = 0.5
"""A confidence under this asks the user to check the fit."""
SHARED_JOINTS = (
    *("pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2"),
    *("left_ankle", "right_ankle", "spine3", "left_foot", "right_foot", "neck"),
    *("left_collar", "right_collar", "head", "left_shoulder", "right_shoulder"),
    *("left_elbow", "right_elbow", "left_wrist", "right_wrist"),
)
"""The joints that every body model has, in their order."""
PER_HYPOTHESIS = ("poses", "betas", "offsets", "trans", "scale", "confidence", "part_confidence", "distances")


@dataclass(frozen=True)
class Record:
    """Parameters are the engine's: the body's frame is Y up in metres, and the scan's is Blender's world."""

    body_name: str
    body_hash: str
    joint_names: list[str]
    parents: Array  # (joints,)
    joint_template: Array  # (joints, 3)
    joint_directions: Array  # (joints, 3, betas)

    scan_names: list[str]
    scan_signature: str
    part_names: list[str]
    keep_volume: bool
    size_is_known: bool
    """Whether there is a unit or the user gave a height. Otherwise `scale` is the engine's guess."""
    unit: str
    """What the scan was fitted in, given or told by its size. Empty if neither."""

    chosen: int
    """The hypothesis that the rig shows. Each array below has one row for each hypothesis, best first."""
    poses: Array
    betas: Array
    offsets: Array
    trans: Array
    scale: Array
    confidence: Array
    part_confidence: Array
    distances: Array

    height_m: float = 0.0
    """The height that the user gave, if they did. Format 1 did not keep it."""
    girth_spreads_m: Array = field(default_factory=lambda: np.zeros(0))
    """For each of SMPL's joints. Empty for a fit by 0.2.0, whose betas describe the outfit."""
    company: str = ""
    """A token that the rigs of people who were found in one scan share."""
    person: int = 1
    """Which of them this is, the most prominent first."""

    @classmethod
    def of_result(cls, result: FitAnswer, **scene_facts: Any) -> "Record":
        """`scene_facts` are the fields that the engine cannot know."""
        # A bound scan was un-posed from the best hypothesis, and fits no other.
        kept = 1 if is_bound(result) else None
        rows: dict[str, Any] = {
            name: cast(Arrays, result)[f"hypothesis_{name}"][:kept] for name in PER_HYPOTHESIS
        }
        unit = str(result["unit"])
        scene_facts["size_is_known"] |= bool(unit)
        return cls(
            unit=unit,
            body_name=str(result["body_name"]),
            body_hash=str(result["body_hash"]),
            joint_names=result["body_joint_names"].tolist(),
            parents=result["body_parents"],
            joint_template=result["body_joint_template"],
            joint_directions=result["body_joint_directions"],
            part_names=result["part_names"].tolist(),
            girth_spreads_m=result.get("girth_spreads_m", np.zeros(0)),
            chosen=0,
            **(scene_facts | rows),
        )

    @classmethod
    def load(cls, rig: Object) -> "Record":
        stored = armature_of(rig)[KEY]
        if stored["format"] not in (1, FORMAT):
            raise UserError(f'"{rig.name}" was made by another version of ODin.')
        return cls(**{each.name: decode(stored[each.name]) for each in fields(cls) if each.name in stored})

    def save(self, rig: Object) -> None:
        values = {each.name: encode(getattr(self, each.name)) for each in fields(self)}
        armature_of(rig)[KEY] = {"format": FORMAT, **values}

    def fit_arrays(self) -> Arrays:
        """The chosen hypothesis, as the engine takes a stored fit."""
        fit = {name: np.asarray(getattr(self, name)[self.chosen]) for name in PER_HYPOTHESIS}
        if self.knows_bare_body:
            fit["girth_spreads_m"] = self.girth_spreads_m
        return fit | {"body_hash": np.array(self.body_hash), "unit": np.array(self.unit)}

    @property
    def knows_bare_body(self) -> bool:
        return len(self.girth_spreads_m) > 0

    @property
    def has_fingers(self) -> bool:
        return "left_thumb1" in self.joint_names

    @property
    def chosen_confidence(self) -> float:
        return float(self.confidence[self.chosen])

    @property
    def units_per_metre(self) -> float:
        return float(self.scale[self.chosen])


def is_bound(result: FitAnswer) -> bool:
    return "character_rest" in result or "scan_rest" in result


def armature_of(rig: Object) -> Armature:
    return cast(Armature, rig.data)


def is_rig(candidate: Object | None) -> bool:
    return candidate is not None and isinstance(candidate.data, Armature) and bool(candidate.data.get(KEY))


def encode(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    dtype = np.int32 if value.dtype.kind == "i" else value.dtype
    return {"shape": list(value.shape), "values": np.ascontiguousarray(value, dtype).ravel()}


def decode(value: Any) -> Any:
    return np.array(value["values"]).reshape(value["shape"]) if hasattr(value, "keys") else value
