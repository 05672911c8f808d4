"""Switching limbs between FK and IK for a whole action, as `snapping.py` does for one frame."""

import bpy
import numpy as np
from bpy.types import Context, Object

from ..arrays import Array, Arrays
from ..rig.volume import followed_joint
from ..scene.drafts import draft
from ..work import Work
from .actions import Track, basis_tracks, rotation_track
from .limbs import Limb
from .revisions import Revision
from .sampling import sample_bones
from .snapping import control_matrices, guide_matrices


def bake_to_fk(context: Context, revision: Revision, limbs: list[Limb]) -> Work[None]:
    rig = revision.stand_in
    joints = [joint for limb in limbs for joint in limb.posed_joints(rig)]
    shown = yield from _sample(context, rig, revision.frames, joints + _parents(rig, joints))
    for joint in joints:
        yield from revision.write([_turning_track(rig, joint, shown)])
    revision.set_switches(limbs, 0.0)


def bake_to_ik(context: Context, revision: Revision, limbs: list[Limb]) -> Work[None]:
    """The joints' own keys stay as they were, under the IK."""
    rig, frames = revision.stand_in, revision.frames
    joints = [joint for limb in limbs for joint in limb.posed_joints(rig)]
    controls = [name for limb in limbs for name in (limb.target, limb.pole)]
    shown = yield from _sample(context, rig, frames, joints + _parents(rig, joints + controls))
    for limb in limbs:
        tracks = _placing_tracks(rig, control_matrices(limb, shown), shown)
        if limb.rolls_in(rig):
            unturned = np.tile([1.0, 0, 0, 0], (len(frames), 1))
            tracks += [
                rotation_track(rig.pose.bones[limb.roll], unturned),
                _turning_track(rig, limb.toes, shown),
            ]
        yield from revision.write(tracks)
    revision.set_switches(limbs, 1.0)
    solvers = _parents(rig, [guide for limb in limbs for guide in limb.guides])
    solved = yield from _sample(context, solving := _solving_copy(rig, joints), frames, solvers)
    bpy.data.objects.remove(solving)
    for limb in limbs:
        yield from revision.write(_placing_tracks(rig, guide_matrices(rig, limb, shown), solved))


def _solving_copy(rig: Object, joints: list[str]) -> Object:
    """Without what only follows the solvers, which takes half of the time to evaluate."""
    copy = draft(rig.copy())
    drivers = copy.animation_data.drivers
    for curve in [curve for curve in drivers if curve.data_path.endswith("custom_shape_scale_xyz")]:
        drivers.remove(curve)
    for posed in (posed for posed in copy.pose.bones if posed.name in joints or followed_joint(posed.name)):
        for constraint in list(posed.constraints):
            constraint.driver_remove("influence")
            posed.constraints.remove(constraint)
    return copy


def _parents(rig: Object, names: list[str]) -> list[str]:
    return [rig.pose.bones[name].parent.name for name in names]


def _sample(context: Context, rig: Object, frames: range, names: list[str]) -> Work[Arrays]:
    """(frames, 4, 4) for each of these bones."""
    names = list(dict.fromkeys(names))

    def by_name(bones: Array, placement: Array) -> Arrays:
        return dict(zip(names, bones.swapaxes(0, 1), strict=True))

    return sample_bones(context, rig, names, frames, by_name)


def _placing_tracks(rig: Object, matrices: Arrays, parents: Arrays) -> list[Track]:
    bones = [rig.pose.bones[name] for name in matrices]
    return [
        track
        for bone in bones
        for track in basis_tracks(bone, matrices[bone.name], parents[bone.parent.name])
    ]


def _turning_track(rig: Object, name: str, shown: Arrays) -> Track:
    bone = rig.pose.bones[name]
    return basis_tracks(bone, shown[name], shown[bone.parent.name])[1]
