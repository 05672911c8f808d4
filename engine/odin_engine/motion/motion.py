"""A clip on one of SMPL's skeletons."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from odin_engine.body.skeleton import (
    BODY_JOINTS,
    FINGERS,
    SMPL_NAMES,
    SMPL_PARENTS,
    SMPLH_NAMES,
    SMPLH_PARENTS,
)

BODY_NAMES = SMPL_NAMES[:BODY_JOINTS]
FACE_NAMES = ("jaw", "left_eye_smplhf", "right_eye_smplhf")
SMPLX_NAMES = BODY_NAMES + FACE_NAMES + SMPLH_NAMES[BODY_JOINTS:]
PARENT = dict.fromkeys(FACE_NAMES, "head") | {
    name: names[parent]
    for names, parents in ((SMPL_NAMES, SMPL_PARENTS), (SMPLH_NAMES, SMPLH_PARENTS))
    for name, parent in zip(names[1:], parents[1:], strict=True)
}
STAND_INS = {
    **{f"{side}_hand": f"{side}_middle1" for side in ("left", "right")},
    **{f"{side}_{finger}1": f"{side}_hand" for side in ("left", "right") for finger in FINGERS[:4]},
}
"""SMPL bends the four fingers with one joint, which lies where the middle finger starts."""
SAME_RATE = 5e-4
"""As a share. Files round their frame time, as 0.03333 for 30 frames a second, but 29.97 is another rate."""
UPRIGHT_COSINE, UPRIGHT_PERCENTILE = 0.5, 75
"""Even a gymnast has the trunk within 60 degrees of upright for a quarter of a clip."""


@dataclass(frozen=True)
class Motion:
    names: tuple[str, ...]
    poses: Float[np.ndarray, "frames joints 3"]
    """Axis-angle, as SMPL takes it. The first joint turns the body into a world whose Z is up."""
    pelvis_m: Float[np.ndarray, "frames 3"]
    rate: float | None
    """Frames a second, where the file tells."""
    is_for_actor: bool = False
    """The file was made with the very body that plays it, so its contacts are as they were meant."""

    def on_joints(self, names: tuple[str, ...]) -> "Motion":
        """The clip on another of SMPL's skeletons. A joint that it does not move stays at rest."""
        poses = np.zeros((len(self.poses), len(names), 3))
        for joint, name in enumerate(names):
            source = name if name in self.names else STAND_INS.get(name)
            if source in self.names:
                poses[:, joint] = self.poses[:, self.names.index(source)]
        return replace(self, names=names, poses=poses)

    def turned(self, turn: Rotation) -> "Motion":
        poses = self.poses.copy()
        poses[:, 0] = (turn * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
        return replace(self, poses=poses, pelvis_m=turn.apply(self.pelvis_m))

    def raised(self, height_m: float) -> "Motion":
        return replace(self, pelvis_m=self.pelvis_m + np.array([0, 0, height_m]))

    def at_rate(self, rate: float) -> "Motion":
        """The same duration in other frames. A clip of unknown rate keeps its frames."""
        if self.rate is None or abs(self.rate / rate - 1) < SAME_RATE:
            return replace(self, rate=rate)
        last, step = len(self.poses) - 1, self.rate / rate
        times = (step * np.arange(round(last / step) + 1)).clip(max=last)
        before, after, share = np.floor(times).astype(int), np.ceil(times).astype(int), times[:, None] % 1
        poses = np.empty((len(times), len(self.names), 3))
        for joint in range(len(self.names)):
            poses[:, joint] = _between(self.poses[:, joint], before, after, share[:, 0])
        pelvis_m = (1 - share) * self.pelvis_m[before] + share * self.pelvis_m[after]
        return replace(self, poses=poses, pelvis_m=pelvis_m, rate=rate)

    def lies_down(self) -> bool:
        """Whether the trunk is level for most of the clip, as it is when the wrong axis is taken for up."""
        upright = Rotation.from_rotvec(self.poses[:, 0]).apply([0, 1, 0])[:, 2]
        return bool(np.percentile(upright, UPRIGHT_PERCENTILE) < UPRIGHT_COSINE)


def _between(
    poses: Float[np.ndarray, "frames 3"],
    before: Int[np.ndarray, " times"],
    after: Int[np.ndarray, " times"],
    share: Float[np.ndarray, " times"],
) -> Float[np.ndarray, "times 3"]:
    """Spherical interpolation. Composing scipy's rotations takes five times as long."""
    quaternions = Rotation.from_rotvec(poses).as_quat().T.copy()
    start, end = quaternions.take(before, 1), quaternions.take(after, 1)
    cosines = np.einsum("at,at->t", start, end)
    angles = np.arccos(np.abs(cosines).clip(max=1)) + 1e-12
    blend = np.sin((1 - share) * angles) * start + np.copysign(np.sin(share * angles), cosines) * end
    sines = np.sqrt(np.einsum("at,at->t", blend[:3], blend[:3])) + 1e-300
    return (blend[:3] * np.copysign(2 * np.arctan2(sines, np.abs(blend[3])) / sines, blend[3])).T
