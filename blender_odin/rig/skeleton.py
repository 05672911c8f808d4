"""A fitted skeleton in the armature's space: Z up, facing -Y at rest, in the scan's unit."""

from dataclasses import dataclass

import numpy as np
from mathutils import Matrix, Quaternion

from ..arrays import Array
from .record import Record

Z_UP_FROM_Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass(frozen=True)
class Skeleton:
    names: list[str]
    parents: list[int]
    rest_joints: Array
    rotations: Array
    """(joints, 3, 3), each relative to the parent, about the rest pose's axes."""
    pelvis_world: Array

    @classmethod
    def of(cls, record: Record, lift: float = 0.0) -> "Skeleton":
        """`lift` raises the rest pose, whose origin is otherwise the body model's, near the pelvis."""
        chosen = record.chosen
        joints_m = record.joint_template + record.joint_directions @ record.betas[chosen].astype(np.float64)
        turns = np.array([Quaternion(axis_angle).to_matrix() for axis_angle in record.poses[chosen].tolist()])
        rotations = Z_UP_FROM_Y_UP @ turns @ Z_UP_FROM_Y_UP.T
        # The pelvis turns the body into the scan's frame, which is Blender's already.
        rotations[0] = turns[0] @ Z_UP_FROM_Y_UP.T
        pelvis_world = record.units_per_metre * (joints_m[0] + record.trans[chosen])
        rest_joints = at_rest(joints_m, record) + np.array([0, 0, lift])
        return cls(record.joint_names, record.parents.tolist(), rest_joints, rotations, pelvis_world)

    def world_from_rest(self) -> Array:
        """(joints, 3, 4): the transform that each joint applies to the points that it carries."""
        turns, places = [self.rotations[0]], [self.pelvis_world]
        for joint, parent in enumerate(self.parents[1:], 1):
            turns.append(turns[parent] @ self.rotations[joint])
            places.append(
                places[parent] + turns[parent] @ (self.rest_joints[joint] - self.rest_joints[parent])
            )
        shifts = np.array(places) - np.einsum("jab,jb->ja", np.array(turns), self.rest_joints)
        return np.concatenate([turns, shifts[..., None]], axis=2)

    def joint_frames(self) -> Array:
        """(joints, 4, 4): the engine's `joint_frames`, from each joint of the body model to the world."""
        transforms = self.world_from_rest()
        turns = transforms[..., :3]
        return frames(turns, np.einsum("jab,jb->ja", turns, self.rest_joints) + transforms[..., 3])


def frames(turns_from_rest: Array, places: Array) -> Array:
    result = np.tile(np.eye(4), (len(places), 1, 1))
    result[:, :3, :3], result[:, :3, 3] = turns_from_rest @ Z_UP_FROM_Y_UP, places
    return result


def at_rest(vectors_m: Array, record: Record) -> Array:
    """Points or directions of the body model, in the armature's axes and unit."""
    return vectors_m @ (record.units_per_metre * Z_UP_FROM_Y_UP.T)


def quaternion(rotation: Array) -> Quaternion:
    return Matrix(rotation.tolist()).to_quaternion()
