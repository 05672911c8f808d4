"""A rigged cloud or splats as a whole, skinned surface, which the engine makes in the rest pose."""

from collections.abc import Callable

import numpy as np
from bpy.types import Object

from ..arrays import Array, Arrays
from ..rig.betas import shaped_record
from ..rig.skeleton import Skeleton
from ..rig.skin import Skin
from ..rig.volume import VOLUME_BONES, fit_skin_to, with_volume_bones
from ..work import Work
from .clouds import Cloud
from .game_rig import GameRig

Engine = Callable[[Arrays], Work[Arrays]]
"""It runs the task `close_cloud`."""
STANDING = (np.pi / 2, 0, 0)
"""The pelvis's turn from the body model's Y up to the armature's Z up."""


def surface_of(
    engine: Engine, rig: Object, bones: GameRig, cloud: Cloud, shifts: list[Array]
) -> Work[Arrays]:
    """The arrays of `game_mesh.SURFACE`. `shifts` are the keys'. The rig is not to be used afterwards."""
    record = shaped_record(rig)
    skeleton, chosen = Skeleton.of(record), record.chosen
    heads, poses = bones.heads[: len(skeleton.names)], np.zeros_like(record.poses[chosen])
    poses[0] = STANDING
    scale = record.units_per_metre * np.sqrt(heads.var(0).sum() / skeleton.rest_joints.var(0).sum())
    pelvis = record.joint_template[0] + record.joint_directions[0] @ record.betas[chosen]
    kept = ("betas", "offsets", "confidence", "part_confidence", "distances")
    arrays = {
        "points": cloud.points,
        "faces": np.empty((0, 3), int),
        **({} if cloud.colours is None else {"colours": cloud.colours}),
        **{name: getattr(record, name)[chosen] for name in kept},
        "poses": poses,
        "trans": heads[0] / scale - pelvis,
        "scale": np.array(scale),
        "body_hash": np.array(record.body_hash),
    }
    surface = yield from engine(arrays)
    if set(VOLUME_BONES) <= set(bones.joints):
        skin = fit_skin_to(with_volume_bones(skeleton), Skin(surface["joints"], surface["weights"]))
        surface |= {"joints": skin.joints, "weights": skin.weights}
    nearest, shares = cloud.sources[surface.pop("nearest")], surface.pop("shares")
    return surface | {"shifts": np.array([np.einsum("nk,nkc->nc", shares, each[nearest]) for each in shifts])}
