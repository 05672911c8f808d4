"""A pose that the user made by hand, or the frame before's, as a place to start from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel, unchain
from odin_engine.body.skeleton import BODY_JOINTS, SMPL_PARENTS
from odin_engine.errors import OdinError
from odin_engine.registration.isolate.config import ISOLATION
from odin_engine.registration.isolate.sampler import Sampler
from odin_engine.schema.options import Pin


def _bone_length(joints: Float[np.ndarray, "joints 3"]) -> float:
    """Of all the bones together: about 4 m."""
    above = list(SMPL_PARENTS[1:BODY_JOINTS])
    return float(np.linalg.norm(joints[1:BODY_JOINTS] - joints[above], axis=1).sum())


@dataclass(frozen=True)
class RoughPose:
    frames: Float[np.ndarray, "joints 4 4"]
    pins: tuple[Pin, ...] = ()
    """Their vertices are the built-in body's."""

    @classmethod
    def of(cls, joint_frames: Float[np.ndarray, "joints 4 4"], pins: Sequence[Pin] = ()) -> "RoughPose":
        frames = np.asarray(joint_frames, float)[:BODY_JOINTS]
        if frames.shape != (BODY_JOINTS, 4, 4) or not np.isfinite(frames).all():
            raise OdinError(f"A pose needs a finite 4 x 4 frame for each of the first {BODY_JOINTS} joints.")
        reach = _bone_length(frames[:, :3, 3]) / 2
        if any(np.linalg.norm(pin.place - frames[0, :3, 3]) > reach for pin in pins):
            raise OdinError("A pin is further from the rig than its limbs reach. Move it onto the scan.")
        return cls(frames, tuple(pins))

    def around(self, sampler: Sampler) -> Sampler:
        """The part of the scan near the pose, which picks one person out of several."""
        joints = self.frames[:, :3, 3]
        places = np.vstack([joints, *(pin.place for pin in self.pins)])
        near = sampler.near(places, ISOLATION.pose_margin * _bone_length(joints))
        if near.remaining < ISOLATION.fewest_faces:
            raise OdinError("The rig is not on the scan. Move it there, pose it roughly and refine again.")
        return near

    def vertices(
        self, body: BodyModel, origin: Float[np.ndarray, " 3"], size: float
    ) -> Float[Tensor, "verts 3"]:
        """Of the mean body in this pose, in a candidate's working frame."""
        left, _, right = np.linalg.svd(self.frames[:, :3, :3])
        carriers = [*range(BODY_JOINTS), *body.parents[BODY_JOINTS:]]
        turns = body.template.new_tensor(left @ right)[carriers]
        joints = (self.frames[:, :3, 3] - origin) / size
        scale = _bone_length(joints) / _bone_length(body.joint_template.cpu().numpy())
        posed = body.posed(unchain(turns, body.parents), torch.zeros_like(body.joint_directions[0, 0]))
        moved = turns.new_tensor(joints) - scale * posed.joints[:BODY_JOINTS]
        return scale * posed.vertices + body.weights @ moved[carriers]
