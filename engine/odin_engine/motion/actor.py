"""The body that a clip is played on, or taken from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

from odin_engine.motion.kinematics import Posed, forward_kinematics
from odin_engine.motion.motion import BODY_NAMES, Motion

if TYPE_CHECKING:
    from odin_engine.body.model import BodyModel

LEGS = tuple([f"{side}_{joint}" for joint in ("hip", "knee", "ankle", "foot")] for side in ("left", "right"))
FLOOR_PERCENTILE = 5
"""Not the lowest frame, which a marker's glitch may decide."""


@dataclass(frozen=True)
class Actor:
    names: tuple[str, ...]
    rest_m: Float[np.ndarray, "joints 3"]
    """The joints in the zero pose: Y up, facing +Z, with the soles at zero."""
    skin_m: Float[np.ndarray, "verts 3"] | None = None
    """In the same pose. It tells where the soles, the palms and the kneecaps are."""

    @classmethod
    def of(cls, body: "BodyModel") -> "Actor":
        """The model's mean shape."""
        soles_m = np.array([0, float(body.template[:, 1].min()), 0])
        return cls(body.joint_names, body.joint_template.numpy() - soles_m, body.template.numpy() - soles_m)

    def __getitem__(self, name: str) -> Float[np.ndarray, " 3"]:
        return self.rest_m[self.names.index(name)]

    @property
    def leg_m(self) -> float:
        """Thigh and shin, which set the length of a stride."""
        return float(sum(np.linalg.norm(self[leg[i]] - self[leg[i + 1]]) for leg in LEGS for i in (0, 1)) / 2)

    def posed(self, motion: Motion) -> Posed:
        return forward_kinematics(motion, dict(zip(self.names, self.rest_m, strict=True)))

    def grounded(self, motion: Motion) -> Motion:
        """The clip raised or lowered as a whole, so that the feet reach the floor."""
        places_m = self.posed(motion.on_joints(BODY_NAMES)).places_m
        clearances = [places_m[name][:, 2] - self[name][1] for leg in LEGS for name in leg[2:]]
        return motion.raised(-np.percentile(np.min(clearances, axis=0), FLOOR_PERCENTILE))
