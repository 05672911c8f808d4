"""Changing a rig's shape: the body, its joints and its rigged scans together."""

from dataclasses import replace

import numpy as np
from bpy.types import Context, Object
from mathutils import Vector

from ..arrays import Array, read, write
from ..rig.betas import CHANGE, shaped_record
from ..rig.body import BETA_LIMIT
from ..rig.bones import ROOT, aim
from ..rig.editing import editing
from ..rig.members import Role, body_of, members
from ..rig.parts import changing_key
from ..rig.record import Record
from ..rig.skeleton import Skeleton
from ..rig.volume import followed_joint
from .carrying import carried
from .controls import lay_out
from .limbs import controlled_limbs, need_controls
from .rest_shape import GROUND_KEY, LIFT, SCAN_KEY, RestShape, beta_names, need_keys, root_from, shape_keys


def reshape(
    context: Context, rig: Object, leading: Array | None, carrying: tuple[Role, ...] = ("scan", "game")
) -> None:
    """Set the first betas, or with None go back to the scan's. The soles stay on the floor."""
    record, body = Record.load(rig), body_of(rig)
    need_controls(rig, controlled_limbs(rig))
    shape = RestShape.of(rig)
    keys = need_keys(body, beta_names(len(shape.scanned_betas)))
    betas = np.array([key.value for key in keys])
    wanted = shape.scanned_betas if leading is None else leading[: len(betas)]
    betas[: len(wanted)] = wanted.clip(-BETA_LIMIT, BETA_LIMIT)
    change = betas - shape.scanned_betas
    moves = shape.moved_by(change)
    lift = float(shape.scanned[:, 2].min() - (shape.scanned + moves)[:, 2].min())

    shaped, lifted = shaped_record(rig), body.data.get(LIFT, 0.0)
    after = Skeleton.of(replace(record, betas=record.betas + change))
    _move_joints(context, rig, Skeleton.of(shaped), after, lift - lifted)
    body.data[CHANGE], body.data[LIFT] = change.tolist(), lift
    for key, beta in zip(keys, betas.tolist(), strict=True):
        key.value = beta
    raised, further = (
        np.array([0, 0, lift - lifted]),
        moves - shape.moved_by((shaped.betas - record.betas)[0]),
    )
    _add_to_key(body, GROUND_KEY, raised)
    for scan in (each for role in carrying for each in members(rig, role)):
        _add_to_key(scan, SCAN_KEY, carried(scan, body, shape.scanned, further) + raised)


def _move_joints(context: Context, rig: Object, before: Skeleton, after: Skeleton, lift: float) -> None:
    """Bones slide and keep their axes, so that every key of every action means what it did."""
    limbs = {limb: limb.rolls_in(rig) for limb in controlled_limbs(rig)}
    with editing(context, rig) as bones:
        heads = np.array([bones[name].head for name in before.names])
        # The user may have applied a scale or a turn to the rig.
        scale = np.sqrt(heads.var(0).sum() / before.rest_joints.var(0).sum())
        moves = scale * (after.rest_joints - before.rest_joints) + [0, 0, lift]
        turned = dict(zip(after.names, moves @ np.array(bones[ROOT].matrix.to_3x3()).T, strict=True))
        for name in after.names:
            bones[name].use_connect = False
        # The user's own bones go with the joint that carries them.
        for bone, head, tail in [(bone, bone.head.copy(), bone.tail.copy()) for bone in bones]:
            carriers = (followed_joint(each.name) or each.name for each in (bone, *bone.parent_recursive))
            if carrier := next(filter(turned.__contains__, carriers), None):
                bone.head, bone.tail = head + Vector(turned[carrier]), tail + Vector(turned[carrier])
        for joint, name in enumerate(after.names):
            if (child := aim(after, joint)) is not None:
                bones[name].length = (bones[after.names[child]].head - bones[name].head).length
        for limb, rolls in limbs.items():
            lay_out(bones, limb, rolls)


def _add_to_key(target: Object, name: str, moves: Array) -> None:
    """`moves` are in the root bone's space. They are added, so that what the user sculpted there stays."""
    if not shape_keys(target):
        target.shape_key_add(name="Basis", from_mix=False)
    with changing_key(target, name) as key:
        write(
            key.points, "co", read(key.points, "co", 3) + moves @ np.linalg.inv(root_from(target))[:3, :3].T
        )
    key.value = 1
    target.data.update_tag()
