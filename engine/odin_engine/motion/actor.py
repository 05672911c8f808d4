"""The body that a clip is played on, or taken from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from odin_engine.body.skeleton import SMPL_NAMES, SMPL_PARENTS
from odin_engine.motion.motion import Motion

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

    @classmethod
    def of(cls, body: "BodyModel") -> "Actor":
        """The model's mean shape."""
        return cls(body.joint_names, body.joint_template.numpy() - [0, float(body.template[:, 1].min()), 0])

    def __getitem__(self, name: str) -> Float[np.ndarray, " 3"]:
        return self.rest_m[self.names.index(name)]

    @property
    def leg_m(self) -> float:
        """Thigh and shin, which set the length of a stride."""
        return float(sum(np.linalg.norm(self[leg[i]] - self[leg[i + 1]]) for leg in LEGS for i in (0, 1)) / 2)

    def grounded(self, motion: Motion) -> Motion:
        """The clip raised or lowered as a whole, so that the feet reach the floor."""
        turns, heights = {0: Rotation.from_rotvec(motion.poses[:, 0])}, {0: motion.pelvis_m[:, 2]}
        clearances = []
        for leg in LEGS:
            for name in leg:
                joint = SMPL_NAMES.index(name)
                parent = SMPL_PARENTS[joint]
                heights[joint] = (
                    heights[parent] + turns[parent].apply(self[name] - self[SMPL_NAMES[parent]])[:, 2]
                )
                turns[joint] = turns[parent] * Rotation.from_rotvec(motion.poses[:, joint])
            clearances += [heights[SMPL_NAMES.index(name)] - self[name][1] for name in leg[2:]]
        floor = np.percentile(np.min(clearances, axis=0), FLOOR_PERCENTILE)
        return replace(motion, pelvis_m=motion.pelvis_m - [0, 0, floor])
