"""How large a rig is."""

from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import read
from ..scene.meshes import key_blocks
from .betas import shaped_record
from .body import fitted_values
from .bones import ROOT, need_joints, present_names
from .members import body_of, members, place_in_rig
from .record import Record, armature_of
from .skeleton import Skeleton

UNITS_PER_METRE = np.array([1, 1 / 0.0254, 100, 1000])
PLAUSIBLE_FACTOR = 1.5


def units_per_metre(rig: Object) -> float:
    """A solved scale is a guess, so one close to a common unit is taken to be that unit."""
    record = shaped_record(rig)
    bones = armature_of(rig).bones
    named = present_names(rig, record.joint_names)
    present = [record.joint_names.index(joint) for joint in named]
    heads = np.array([bones[name].head_local for name in named.values()])
    # Measured, because the user may have scaled the rig and applied that.
    scale = record.units_per_metre * np.sqrt(
        heads.var(0).sum() / Skeleton.of(record).rest_joints[present].var(0).sum()
    )
    factors = np.maximum(scale / UNITS_PER_METRE, UNITS_PER_METRE / scale)
    snaps = not record.size_is_known and factors.min() < PLAUSIBLE_FACTOR
    return float(UNITS_PER_METRE[factors.argmin()] if snaps else scale)


def stated_size(rig: Object) -> dict[str, Any]:
    """The engine's options that give a new fit the size that the rig was told, if it was."""
    record = Record.load(rig)
    if record.unit or not record.size_is_known:
        return {"unit": record.unit or None, "height_m": None}
    return {"unit": None, "height_m": record.height_m or _bare_height_m(rig, record)}


def _bare_height_m(rig: Object, record: Record) -> float | None:
    """For a record that did not keep the height. The fit gave it to the body without its detail."""
    keys = {key.name: key for body in members(rig, "body")[:1] for key in key_blocks(body)}
    betas = fitted_values(record)
    if not keys.keys() >= {"Basis", *betas}:
        return None
    basis = read(keys["Basis"].points, "co", 3)
    shaped = basis + sum(beta * (read(keys[name].points, "co", 3) - basis) for name, beta in betas.items())
    to_root = armature_of(rig).bones[need_joints(rig)[ROOT]].matrix_local.inverted() @ place_in_rig(
        body_of(rig)
    )
    return float(np.ptp(shaped @ np.array(to_root)[2, :3])) / units_per_metre(rig)
