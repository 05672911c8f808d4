"""The body's surface at rest, read from its shape keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object, ShapeKey

from ..arrays import Array, read, transform
from ..errors import UserError
from ..rig.body import BETA_LIMIT
from ..rig.bones import ROOT, need_joints
from ..rig.members import body_of, place_in_rig
from ..rig.record import Record, armature_of

GROUND_KEY, SCAN_KEY = "Ground", "Shape"
LIFT = "odin_lift"
"""On the body's mesh: how far it is raised, to keep its soles on the floor in another shape."""


@dataclass(frozen=True)
class RestShape:
    """In the root bone's space, where the floor is at Z = 0."""

    scanned: Array
    scanned_betas: Array
    directions: Array
    """(betas, vertices, 3)."""
    detail: Array
    """The part of `scanned` that the betas do not give: clothes, hair and the finest of the skin."""

    @classmethod
    def of(cls, rig: Object) -> "RestShape":
        record, body = Record.load(rig), body_of(rig)
        betas = record.betas[record.chosen].clip(-BETA_LIMIT, BETA_LIMIT)
        keys = need_keys(body, [*beta_names(len(betas)), "Detail"])
        basis, to_root = read(keys[0].relative_key.points, "co", 3), root_from(body)
        changes = np.array([read(key.points, "co", 3) - basis for key in keys]) @ to_root[:3, :3].T.astype(
            np.float32
        )
        scanned = transform(to_root, basis) + np.tensordot(
            np.array([*betas, keys[-1].value], np.float32), changes, 1
        )
        return cls(scanned, betas, changes[:-1], keys[-1].value * changes[-1])

    def moved_by(self, change: Array) -> Array:
        return np.tensordot(change.astype(np.float32), self.directions, 1)


def shaped_skin(rig: Object, bare: bool = False) -> Array:
    """With the shape that the sliders now give, in the root bone's space."""
    shape, body = RestShape.of(rig), body_of(rig)
    betas = np.array([key.value for key in need_keys(body, beta_names(len(shape.scanned_betas)))])
    fitted = shape.scanned - shape.detail if bare else shape.scanned
    return fitted + shape.moved_by(betas - shape.scanned_betas) + [0, 0, body.data.get(LIFT, 0.0)]


def beta_names(count: int) -> list[str]:
    return [f"Shape{index:03}" for index in range(count)]


def shape_keys(target: Object) -> dict[str, ShapeKey]:
    mesh: Any = target.data
    return dict(mesh.shape_keys.key_blocks.items()) if mesh.shape_keys else {}


def need_keys(body: Object, names: list[str]) -> list[ShapeKey]:
    keys = shape_keys(body)
    if missing := [name for name in names if name not in keys]:
        raise UserError(f'The shape key "{missing[0]}" of "{body.name}" was renamed or removed.')
    return [keys[name] for name in names]


def root_from(member: Object) -> Array:
    """From one of a rig's meshes to its root bone."""
    root = armature_of(member.parent).bones[need_joints(member.parent)[ROOT]]
    return np.array(root.matrix_local.inverted() @ place_in_rig(member), np.float64)


def triangles_of(body: Object) -> Array:
    mesh: Any = body.data
    return read(mesh.loop_triangles, "vertices", 3, np.int32)
