"""The objects that make up a rig: the armature, and the others by role."""

import json
import uuid
from typing import Any, Literal

import bpy
from bpy.types import Context, Object
from mathutils import Matrix

from ..errors import UserError
from .record import is_rig

ROLE, STAMP = "odin_role", "odin_stamp"
_OWNER = "odin_rig_token"
"""On an armature, and on its scenery and pins."""
Role = Literal["body", "scan", "game", "edited", "scenery", "pin"]
"""An edited object is one that a refit left to the user."""
_STAYING = ("scenery", "pin")
"""These are no children of their rig, so they stay put."""


def rig_of(member: Object | None) -> Object | None:
    """The armature, given itself or one of the objects that ODin made for it."""
    if member is not None and member.get(ROLE) in _STAYING:
        return next((rig for rig in bpy.data.objects if is_rig(rig) and _owns(rig, member)), None)
    if member is not None and member.get(ROLE):
        member = member.parent
    return member if is_rig(member) else None


def active_rig(context: Context) -> Object:
    if rig := rig_of(context.active_object):
        return rig
    raise UserError("Select an ODin rig first.")


def members(rig: Object, role: Role) -> list[Object]:
    """ODin's own before the user's duplicates of them."""
    if role in _STAYING:
        return [each for each in bpy.data.objects if each.get(ROLE) == role and _owns(rig, each)]
    return sorted((child for child in rig.children if child.get(ROLE) == role), key=_may_be_duplicate)


def _may_be_duplicate(member: Object) -> bool:
    return json.loads(member.get(STAMP, "{}")).get("name") != member.name


def _owns(rig: Object, member: Object) -> bool:
    return bool(member.users_collection) and rig.data.get(_OWNER, "") == member.get(_OWNER)


def own(member: Object, rig: Object, role: Role) -> None:
    """Make an object the rig's without making it a child."""
    rig.data[_OWNER] = member[_OWNER] = rig.data.get(_OWNER) or uuid.uuid4().hex
    member[ROLE] = role


def body_of(rig: Object) -> Object:
    if bodies := members(rig, "body"):
        return bodies[0]
    raise UserError(
        f'The body of "{rig.name}" was removed, or was not duplicated with it. Refine makes another.'
    )


def place_in_rig(member: Object) -> Matrix:
    """From one of a rig's meshes to its armature."""
    if not member.matrix_local.determinant():
        raise UserError(f'"{member.name}" or its rig is scaled to zero along an axis.')
    return member.matrix_local


def attach(mesh_object: Object, rig: Object, role: Role) -> None:
    """Make an object, whose vertices are in the armature's space, deform with the armature."""
    mesh_object[ROLE] = role
    deform_with(mesh_object, rig)


def deform_with(mesh_object: Object, armature: Object) -> None:
    mesh_object.parent = armature
    modifier: Any = mesh_object.modifiers.new("Armature", "ARMATURE")
    modifier.object = armature
