"""What the engine needs to lock a rig's contacts, and the keys that its answer becomes."""

import numpy as np
from bpy.types import Object

from ..answers import MotionArrays
from ..arrays import Array, Arrays, read, transform
from ..errors import UserError
from ..rig.members import members
from ..rig.scale import units_per_metre
from ..rig.skeleton import Z_UP_FROM_Y_UP
from ..scene.meshes import mesh_in
from ..work import Progress, Work
from .actions import Track, basis_tracks, rotation_track
from .joints import Joints
from .rest_shape import SCAN_KEY, root_from, shape_keys, shaped_skin
from .turns import matrices_of, quaternions_of

SHOE_M = np.array([0.03, 0.12, 0.05])
"""How far a shoe reaches beside, under and beyond the body's foot: a high heel, but no skirt or pedestal."""
UNCHANGED = 1e-4
"""Radians, a hundred times what single precision loses. A joint that changes less keeps the keys it has."""


def skin_arrays(rig: Object, joints: Joints) -> Arrays:
    """The body at rest, in a rigged mesh's own shoes. Without it the engine assumes usual soles and palms."""
    to_model = Z_UP_FROM_Y_UP / units_per_metre(rig)
    try:
        skin_m = shaped_skin(rig) @ to_model
        meshes = [scan for scan in members(rig, "scan") if scan.type == "MESH" and mesh_in(scan).polygons]
        worn_m = np.vstack([np.empty((0, 3)), *map(_shaped_points, meshes)]) @ to_model
    except UserError:
        return {}
    is_foot = skin_m[:, 1] < joints.rest[joints.names.index("left_ankle"), 1, 3]
    if not is_foot.any():
        return {"skin_m": skin_m}
    low, high = skin_m[is_foot].min(axis=0) - SHOE_M, skin_m[is_foot].max(axis=0) + SHOE_M * (1, 0, 1)
    shoes_m = worn_m[((low < worn_m) & (worn_m < high)).all(axis=1)]
    has_both = all((side * shoes_m[:, 0] > 0).any() for side in (1, -1))
    return {"skin_m": np.vstack([skin_m[~is_foot], shoes_m]) if has_both else skin_m}


def _shaped_points(scan: Object) -> Array:
    key = shape_keys(scan).get(SCAN_KEY)
    return transform(root_from(scan), read(key.points if key else mesh_in(scan).vertices, "co", 3))


def sampled_arrays(joints: Joints, bones: Array) -> Arrays:
    """From (frames, bones, 4, 4): the pelvis's parent, and then the joints."""
    rotations, pelvis_m = joints.pose_of(bones[:, 1:])
    return {"rotations": rotations, "pelvis_m": pelvis_m, "parent_and_pelvis": bones[:, :2]}


def changed_tracks(
    rig: Object, joints: Joints, before: Arrays, after: MotionArrays, always: set[str]
) -> Work[list[Track]]:
    """Keys that take the sampled motion to the engine's. The pelvis's parent keeps its own."""
    bones, pelvis_turns = rig.pose.bones, matrices_of(quaternions_of(after["poses"][:, 0]))
    parent, pelvis = before["parent_and_pelvis"].swapaxes(0, 1)
    pelvis = joints.from_armature @ pelvis
    pelvis[:, :3, :3] = pelvis_turns @ before["rotations"][:, 0].swapaxes(1, 2) @ pelvis[:, :3, :3]
    pelvis[:, :3, 3] = after["pelvis_m"]
    tracks = basis_tracks(bones[joints.bones[0]], np.linalg.inv(joints.from_armature) @ pelvis, parent)
    for joint, name in enumerate(joints.bones[1:], 1):
        yield Progress("Comparing the keys", joint / len(joints.bones))
        change = matrices_of(quaternions_of(after["poses"][:, joint])) - before["rotations"][:, joint]
        if np.abs(change).max() > UNCHANGED or name in always:
            turns = after["poses"][:, joint] @ joints.axes[joint]
            tracks.append(rotation_track(bones[name], quaternions_of(turns)))
    return tracks
