"""A rig's motion as it evaluates, constraints included, keyed onto an armature that has none."""

from typing import Any

import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..animation.actions import Track, draft_action
from ..animation.turns import without_flips
from ..arrays import Array
from ..rig.record import armature_of
from ..work import Work


def key_poses(armature: Object, name: str, start: int, poses: dict[str, Array]) -> Work[None]:
    """Add a clip as an NLA track. `poses` has (frames, 4, 4) for each bone, in the armature's space."""
    tracks = []
    for bone in armature_of(armature).bones:
        basis = poses[bone.name]
        if bone.parent:
            basis = np.array(bone.parent.matrix_local) @ np.linalg.pinv(poses[bone.parent.name]) @ basis
        matrices = np.linalg.inv(np.array(bone.matrix_local)) @ basis
        parts: list[Any] = [Matrix(matrix).decompose() for matrix in matrices.tolist()]
        locations, turns, scales = map(np.array, zip(*parts, strict=True))
        channels = {"location": locations, "rotation_quaternion": without_flips(turns), "scale": scales}
        tracks += [Track(bone.name, channel, values) for channel, values in channels.items()]
    action = yield from draft_action(name, np.arange(len(basis)), tracks)
    track = armature.animation_data_create().nla_tracks.new()
    strip = track.strips.new(name, start, action)
    track.name, strip.name, strip.extrapolation = name, name, "NOTHING"
