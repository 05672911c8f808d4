"""Skin weights: posing and un-posing points with them as Blender does, and writing them as vertex groups."""

import zlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from bpy.types import Object, VertexGroup

from ..arrays import Array
from ..scene.groups import each_group
from ..scene.meshes import mesh_in
from ..work import Progress, Work
from .blending import blend, pose, unpose

LEVELS = 4095
"""Blender sets one weight for many vertices in a call, so few distinct weights make few calls."""
BATCH = 50_000
"""As many weights or points as take a few hundredths of a second."""
_LEAST_VOLUME = 1e-3
"""Only against dividing by zero. The engine has already mended the weights whose blend flattens space."""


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
        """(points, 3, 4)."""
        return blend(transforms, self.joints, self.weights)

    def pose(self, rest: Array, transforms: Array) -> Array:
        origin, blended = self._about_first_joint(transforms)
        return pose(blended, rest) + origin

    def unpose(self, posed: Array, transforms: Array) -> Array:
        origin, blended = self._about_first_joint(transforms)
        return unpose(blended, posed - origin, _LEAST_VOLUME)[0]

    def _about_first_joint(self, transforms: Array) -> tuple[Array, Array]:
        # Because rounding of the weights' sum would matter at survey coordinates.
        origin = transforms[0, :, 3]
        return origin, self.blend(transforms - np.column_stack([np.zeros((3, 3)), origin]))

    def codes(self, names: list[str]) -> Array:
        """A number for each point's weights, whatever their order. They must be `rounded`."""
        levels = np.rint(self.weights * LEVELS)
        return np.einsum("nk,nk->n", _name_codes(names)[self.joints], levels).astype(np.uint64)

    def rows(self, rows: slice | Array) -> "Skin":
        return Skin(self.joints[rows], self.weights[rows])

    @classmethod
    def joined(cls, parts: list["Skin"]) -> "Skin":
        return cls(np.vstack([part.joints for part in parts]), np.vstack([part.weights for part in parts]))

    def write(self, target: Object, names: list[str]) -> Work[None]:
        """Replace the object's vertex groups. The weights must be `rounded`."""
        target.vertex_groups.clear()
        joints, weights = self.joints.astype(np.uint8).ravel(), self.weights.ravel()
        for joint, name in enumerate(names):
            target.vertex_groups.new(name=name)
            slots = np.flatnonzero(joints == joint)
            levels = np.rint(weights[slots] * LEVELS).astype(np.uint16)
            order = np.argsort(levels, kind="stable")[np.count_nonzero(levels == 0) :]
            for start in range(0, len(order), BATCH):
                yield Progress("Writing the weights", (joint + start / len(order)) / len(names))
                batch = order[start : start + BATCH]
                points = slots[batch] // self.joints.shape[1]
                add_weights(target.vertex_groups[joint], points, levels[batch] / LEVELS)


@dataclass(frozen=True)
class Weights:
    """An object's vertex groups, with an entry for each vertex of each group."""

    points: Array
    groups: Array
    values: Array

    @classmethod
    def read(cls, target: Object) -> Work["Weights"]:
        count = len(target.vertex_groups) if len(mesh_in(target).vertices) else 0
        points, values = [np.empty(0, np.int64)], [np.empty(0)]
        with closing(each_group(target, list(range(count)))) as groups:
            for place, weights in zip(range(count), groups, strict=False):
                yield Progress("Reading the weights", place / count)
                points.append(np.flatnonzero(weights))
                values.append(weights[points[-1]])
        sizes = [len(each) for each in points[1:]]
        return cls(np.concatenate(points), np.repeat(np.arange(count), sizes), np.concatenate(values))

    def of_group(self, group: int, count: int) -> Array:
        values = np.zeros(count)
        values[self.points[self.groups == group]] = self.values[self.groups == group]
        return values

    def codes(self, joints: Sequence[str | None], count: int) -> Array:
        """As `Skin.codes`, of the groups that are a joint's."""
        terms = _name_codes(joints)[self.groups] * np.rint(self.values * LEVELS)
        return np.bincount(self.points, terms, count).astype(np.uint64)


def _name_codes(names: Sequence[str | None]) -> Array:
    """As doubles, in which their products with levels are exact."""
    return np.array([zlib.crc32(name.encode()) if name else 0 for name in names], np.float64)


def weights_checksum(codes: Array) -> int:
    mixed = np.arange(len(codes), dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) | np.uint64(1)
    return int((mixed * codes).sum())


def add_weights(group: VertexGroup, points: Array, sorted_weights: Array) -> None:
    starts = np.flatnonzero(np.diff(sorted_weights, prepend=0))
    numbers, weights, add = points.tolist(), sorted_weights[starts].tolist(), group.add
    for weight, (start, end) in zip(weights, pairwise([*starts.tolist(), None]), strict=True):
        add(numbers[start:end], weight, "ADD")
