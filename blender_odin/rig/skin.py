"""Skin weights: posing and un-posing points with them as Blender does, and writing them as vertex groups."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from bpy.types import Object

from ..arrays import Array

LEVELS = 4095
"""Blender sets one weight for many vertices in a call, so few distinct weights make few calls."""


@dataclass(frozen=True)
class Skin:
    joints: Array  # (points, influences)
    weights: Array  # (points, influences)

    @classmethod
    def of_dense(cls, weights: Array) -> "Skin":
        joints = np.argsort(-weights, axis=1)[:, : np.count_nonzero(weights, axis=1).max()]
        return cls(joints, np.take_along_axis(weights, joints, axis=1))

    def rounded(self) -> "Skin":
        """Weights at whole levels that still sum to one."""
        levels = np.rint(self.weights * LEVELS)
        levels[np.arange(len(levels)), levels.argmax(axis=1)] += LEVELS - levels.sum(axis=1)
        return Skin(self.joints, levels / LEVELS)

    def blend(self, transforms: Array) -> Array:
        """(points, 3, 4): each point's weighted sum of its joints' transforms."""
        blended = np.zeros((len(self.joints), 3, 4))
        for joints, weights in zip(self.joints.T, self.weights.T, strict=True):
            used = np.flatnonzero(weights)
            blended[used] += weights[used, None, None] * transforms[joints[used]]
        return blended

    def pose(self, rest: Array, transforms: Array) -> Array:
        blended = self.blend(transforms)
        return np.einsum("nab,nb->na", blended[..., :3], rest) + blended[..., 3]

    def unpose(self, posed: Array, transforms: Array) -> Array:
        # About the first joint's image, because rounding the weights' sum would matter at survey coordinates.
        origin = transforms[0, :, 3]
        blended = self.blend(transforms - np.column_stack([np.zeros((3, 3)), origin]))
        return np.linalg.solve(blended[..., :3], (posed - origin - blended[..., 3])[..., None])[..., 0]

    def write(self, target: Object, names: list[str]) -> None:
        """Replace the object's vertex groups. The weights must be `rounded`."""
        target.vertex_groups.clear()
        groups = [target.vertex_groups.new(name=name) for name in names]
        points, slots = np.nonzero(self.weights)
        levels = np.rint(self.weights[points, slots] * LEVELS).astype(np.int32)
        keys = self.joints[points, slots].astype(np.int32) * (LEVELS + 1) + levels
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        points = points[order]
        for key, (start, end) in zip(distinct.tolist(), pairwise([*starts.tolist(), None]), strict=True):
            joint, level = divmod(key, LEVELS + 1)
            groups[joint].add(points[start:end].tolist(), level / LEVELS, "ADD")
