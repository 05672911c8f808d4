"""Switching limbs between FK and IK for a whole action, as `snapping.py` does for one frame."""

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Array, Arrays
from ..work import Work
from .actions import Track, basis_tracks, rotation_track
from .limbs import Limb
from .revisions import Revision
from .sampling import sample_bones
from .snapping import control_matrices, guide_matrices

Pose = dict[str, Matrix]


def bake_to_fk(context: Context, revision: Revision, limbs: list[Limb]) -> Work[None]:
    rig, shown = revision.stand_in, (yield from _sample(context, revision))
    joints = [joint for limb in limbs for joint in limb.posed_joints(rig)]
    yield from revision.write([_turning_track(rig, joint, shown) for joint in joints])
    revision.set_switches(limbs, 0.0)


def bake_to_ik(context: Context, revision: Revision, limbs: list[Limb]) -> Work[None]:
    """The joints' own keys stay as they were, under the IK."""
    rig, shown = revision.stand_in, (yield from _sample(context, revision))
    poses = {limb: _poses(limb, shown) for limb in limbs}
    for limb in limbs:
        tracks = _placing_tracks(rig, [control_matrices(limb, pose) for pose in poses[limb]], shown)
        if limb.rolls_in(rig):
            unturned = np.tile([1.0, 0, 0, 0], (len(revision.frames), 1))
            tracks += [
                rotation_track(rig.pose.bones[limb.roll], unturned),
                _turning_track(rig, limb.toes, shown),
            ]
        yield from revision.write(tracks)
    revision.set_switches(limbs, 1.0)
    solved = yield from _sample(context, revision)
    for limb in limbs:
        guides = [guide_matrices(rig, limb, pose) for pose in poses[limb]]
        yield from revision.write(_placing_tracks(rig, guides, solved))


def _sample(context: Context, revision: Revision) -> Work[Arrays]:
    """(frames, 4, 4) for every bone."""
    names = [bone.name for bone in revision.stand_in.pose.bones]

    def by_name(bones: Array, placement: Array) -> Arrays:
        return dict(zip(names, bones.swapaxes(0, 1), strict=True))

    return sample_bones(context, revision.stand_in, names, revision.frames, by_name)


def _poses(limb: Limb, shown: Arrays) -> list[Pose]:
    frames = np.stack([shown[joint] for joint in limb.joints], axis=1).tolist()
    return [dict(zip(limb.joints, map(Matrix, frame), strict=True)) for frame in frames]


def _placing_tracks(rig: Object, poses: list[Pose], parents: Arrays) -> list[Track]:
    bones = [rig.pose.bones[name] for name in poses[0]]
    return [
        track
        for bone in bones
        for track in basis_tracks(
            bone, np.array([pose[bone.name] for pose in poses]), parents[bone.parent.name]
        )
    ]


def _turning_track(rig: Object, name: str, shown: Arrays) -> Track:
    bone = rig.pose.bones[name]
    return basis_tracks(bone, shown[name], shown[bone.parent.name])[1]
