"""What Make Game Character needs of a rig, as arrays in metres that the second Blender can be sent."""

from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ..arrays import Array
from ..rig.bones import need_joints
from ..rig.record import Record, armature_of
from ..rig.skeleton import Skeleton
from ..rig.volume import with_volume_bones


@dataclass(frozen=True)
class GameRig:
    """A row for each bone that deforms or is a joint."""

    bones: Array
    joints: Array
    """The joint that the bone is, or else that it hangs from."""
    heads: Array
    scanned_from_rest: Array  # (bones, 3, 4)

    @classmethod
    def of(cls, rig: Object, to_metres: float) -> "GameRig":
        names, every, plain = need_joints(rig), armature_of(rig).bones, Skeleton.of(Record.load(rig))
        heads = to_metres * np.array([every[names[joint]].head_local for joint in plain.names])
        skeleton = with_volume_bones(replace(plain, rest_joints=heads, pelvis_world=heads[0]))
        row_of = {names[joint]: row for row, joint in enumerate(skeleton.names) if joint in names}
        # The joints first, so that they keep their numbers.
        bones = [*row_of, *(bone.name for bone in every if bone.use_deform and bone.name not in row_of)]
        lines = ((every[bone], *every[bone].parent_recursive) for bone in bones)
        rows = [next((row_of[each.name] for each in line if each.name in row_of), 0) for line in lines]
        return cls(
            np.array(bones),
            np.array(skeleton.names)[rows],
            skeleton.rest_joints[rows],
            skeleton.world_from_rest()[rows],
        )
