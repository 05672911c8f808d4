"""A rig's joints as SMPL counts them: in metres, Y up, about a point on the floor."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ..arrays import Array, Arrays, transform
from ..errors import UserError
from ..rig.betas import shaped_record
from ..rig.bones import ROOT, need_joints
from ..rig.record import Record, armature_of
from ..rig.scale import units_per_metre
from ..rig.skeleton import Z_UP_FROM_Y_UP
from .turns import unscaled

BODY_JOINTS = 22
"""How many leading joints SMPL, SMPL-H and SMPL-X share."""


@dataclass(frozen=True)
class Joints:
    record: Record
    bones: list[str]
    """What each joint's bone is called now."""
    rest: Array
    """(joints, 4, 4): the bones at rest, in SMPL's axes."""
    from_armature: Array

    @classmethod
    def of(cls, rig: Object) -> "Joints":
        record, bones = shaped_record(rig), armature_of(rig).bones
        root, *named = map(need_joints(rig).__getitem__, (ROOT, *record.joint_names))
        from_root = np.eye(4)
        from_root[:3, :3] = Z_UP_FROM_Y_UP.T / units_per_metre(rig)
        # By way of the root bone, which keeps to the floor when the user applies the object's transform.
        from_armature = from_root @ np.linalg.inv(np.array(bones[root].matrix_local, np.float64))
        rest = from_armature @ np.array([bones[name].matrix_local for name in named])
        return cls(record, named, rest, from_armature)

    @property
    def names(self) -> list[str]:
        return self.record.joint_names

    @property
    def axes(self) -> Array:
        """(joints, 3, 3): each bone's own axes."""
        return unscaled(self.rest)

    def arrays(self) -> Arrays:
        """What the engine's motion tasks need to know of it."""
        record = self.record
        betas = record.betas[record.chosen]
        return {
            "joint_names": np.array(self.names),
            "rest_m": self.rest[:, :3, 3],
            "body_name": np.array(record.body_name),
            "betas": betas,
            "model_pelvis_m": record.joint_template[0] + record.joint_directions[0] @ betas,
        }

    def pose_of(self, matrices: Array) -> tuple[Array, Array]:
        """Each joint's rotation from its parent, and the pelvis, given bones (..., joints, 4, 4)."""
        posed = self.from_armature @ matrices
        if not (np.linalg.det(posed[..., :3, :3]) > 0).all():
            raise UserError("A bone of the rig is mirrored or scaled to zero.")
        turns = unscaled(posed) @ self.axes.swapaxes(1, 2)
        rotations = turns[..., self.record.parents, :, :].swapaxes(-1, -2) @ turns
        rotations[..., 0, :, :] = turns[..., 0, :, :]
        return rotations, posed[..., 0, :3, 3]

    def pelvis_location(self, pelvis_m: Array) -> Array:
        """The pelvis bone's own channel, with the root bone at rest."""
        return transform(np.linalg.inv(self.rest[0]), pelvis_m)
