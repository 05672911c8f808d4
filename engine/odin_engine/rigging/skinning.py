"""Linear blend skinning, its exact inverse, and the rigid motion that it approximates."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from scipy.spatial.transform import Rotation

from odin_engine.geometry.vectors import unit
from odin_engine.rigging.blending import blend, pose, unpose
from odin_engine.rigging.triangles import Points

INFLUENCES = 4
"""Joints to a vertex: what game engines take by default."""
LEAST_VOLUME = 0.2
"""Blending two joints that are folded together flattens space, and undoing that would throw a vertex far.
This is the least determinant that a blend may have."""

Joints = Int[np.ndarray, "points 4"]
Weights = Float[np.ndarray, "points 4"]


def strongest(weights: Float[np.ndarray, "points joints"]) -> tuple[Joints, Weights]:
    """Four joints and their weights. Taking the fifth weight off them lets a joint leave without a crease."""
    top = torch.from_numpy(weights).float().topk(INFLUENCES + 1)
    values = top.values.numpy().clip(0)
    kept = values[:, :-1] - values[:, -1:]
    kept[:, 0] += 1e-6
    return top.indices[:, :-1].numpy().astype(np.int16), kept / kept.sum(1, keepdims=True)


@dataclass(frozen=True)
class Pose:
    turns: Float[np.ndarray, "joints 3 3"]
    joints: Float[np.ndarray, "joints 3"]
    rest_joints: Float[np.ndarray, "joints 3"]
    parents: tuple[int, ...]

    def below(self, joint: int) -> Bool[np.ndarray, " joints"]:
        """The joint and its descendants."""
        found = np.arange(len(self.parents)) == joint
        for child, parent in enumerate(self.parents[1:], 1):
            found[child] |= found[parent]
        return found

    @property
    def transforms(self) -> Float[np.ndarray, "joints 3 4"]:
        return np.dstack([self.turns, self.joints - np.einsum("jab,jb->ja", self.turns, self.rest_joints)])

    @property
    def bends(self) -> Float[np.ndarray, "joints 3"]:
        """Each joint's rotation vector in its parent. The root's is zero."""
        parents = self.turns[[0, *self.parents[1:]]]
        return Rotation.from_matrix(parents.transpose(0, 2, 1) @ self.turns).as_rotvec()

    def eased(self, share: float) -> "Pose":
        """With the root at rest, and this share of each bend."""
        turns, joints = Rotation.from_rotvec(share * self.bends).as_matrix(), self.rest_joints.copy()
        for child, parent in enumerate(self.parents[1:], 1):
            joints[child] = joints[parent] + turns[parent] @ (
                self.rest_joints[child] - self.rest_joints[parent]
            )
            turns[child] = turns[parent] @ turns[child]
        return Pose(turns, joints, self.rest_joints, self.parents)

    def blended_turns(self, weights: Float[np.ndarray, "points joints"]) -> Float[np.ndarray, "points 3 3"]:
        """True rotations, by blending quaternions, which keep the volume that blended matrices lose."""
        quaternions = Rotation.from_matrix(self.turns).as_quat()
        for child, parent in enumerate(self.parents[1:], 1):
            quaternions[child] *= np.copysign(1, quaternions[child] @ quaternions[parent])
        return Rotation.from_quat(unit(weights @ quaternions) + 1e-12).as_matrix()

    def posed(self, rest: Points, joints: Joints, weights: Weights) -> Points:
        return pose(blend(self.transforms, joints, weights), rest)

    def unposed(self, points: Points, joints: Joints, weights: Weights) -> tuple[Points, Weights]:
        """The places that skin to `points`, and the weights, sharpened where skinning could not be undone."""
        rest, volumes = unpose(blend(self.transforms, joints, weights), points, LEAST_VOLUME)
        if (flat := volumes < LEAST_VOLUME).any():
            weights, sharper = (
                weights.copy(),
                (weights[flat] + np.array([0.1, 0, 0, 0], np.float32)) / np.float32(1.1),
            )
            rest[flat], weights[flat] = self.unposed(points[flat], joints[flat], sharper)
        return rest, weights
