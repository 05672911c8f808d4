"""Pins: Empties at the places where Refine is to keep a joint, or a spot of the body."""

import numpy as np
from bpy.types import Context, Object

from ..arrays import Array, Arrays, transform
from ..errors import UserError
from ..scene.editing import add_object
from ..scene.meshes import mesh_in
from ..scene.pieces import pieces
from .bones import need_joints
from .members import body_of, members, own
from .record import SHARED_JOINTS, Record

_JOINT, _VERTEX = "odin_joint", "odin_vertex"
_RADIUS_M = 0.03


def pin_joint(context: Context, rig: Object, joint: str) -> Object:
    """A joint has one pin, which starts where the joint is, and stays where the user has put it."""
    bone = rig.evaluated_get(context.evaluated_depsgraph_get()).pose.bones[need_joints(rig)[joint]]
    place = transform(np.array(rig.matrix_world), np.array(bone.head))
    return _pin(context, rig, f"Pin {joint}", place, _JOINT, SHARED_JOINTS.index(joint))


def pin_spot(context: Context, rig: Object, near: Array) -> Object:
    """Of the posed body's vertex that is nearest to a place."""
    body = body_of(rig)
    points = next((piece.points() for piece in pieces(context, [body])), np.empty((0, 3)))
    if not len(points) == len(mesh_in(body).vertices) == Record.load(rig).offsets.shape[1]:
        raise UserError(
            f'Edits or modifiers have changed the vertices of "{body.name}". Pin a joint instead.'
        )
    vertex = int(np.linalg.norm(points - near, axis=1).argmin())
    return _pin(context, rig, "Pin", points[vertex], _VERTEX, vertex)


def pin_arrays(rig: Object) -> Arrays:
    pins = members(rig, "pin")
    if not pins:
        return {}
    return {
        "pin_places": np.array([pin.matrix_world.translation for pin in pins], np.float64),
        "pin_joints": np.array([pin.get(_JOINT, -1) for pin in pins]),
        "pin_vertices": np.array([pin.get(_VERTEX, -1) for pin in pins]),
    }


def _pin(context: Context, rig: Object, name: str, place: Array, kind: str, number: int) -> Object:
    pin = next((each for each in members(rig, "pin") if each.get(kind) == number), None)
    if pin is None:
        pin = add_object(context, name, None, beside=rig)
        pin.empty_display_type, pin.show_in_front, pin.show_name = "SPHERE", True, True
        pin.empty_display_size = _RADIUS_M * Record.load(rig).units_per_metre
        pin[kind] = number
        own(pin, rig, "pin")
        pin.location = place.tolist()
    return pin
