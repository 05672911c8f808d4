"""Fewer triangles, by Blender's own decimator, with more of them left where a character needs them."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object

from ..arrays import Array, read
from ..errors import UserError
from ..rig.skin import add_weights
from ..scene.meshes import mesh_in
from .closing import close

WELD_M = 2e-5
"""Twins along UV seams are at one place, but for rounding."""
DETAIL = "ODin Detail"
BENDING = tuple(
    f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee", "shoulder", "elbow")
)
JOINT_RADIUS_M, HAND_RADIUS_M, FACE_RADIUS_M = 0.10, 0.12, 0.09
JOINT_SHARE, HAND_SHARE = 0.3, 0.6
"""How much an edge's length counts there, beside the face's 1."""
LENGTH_COST = 4e-3
"""Square metres of error that a metre of the face's edge is worth, for each triangle that is merged."""


def lighten(context: Context, target: Object, triangles: int, joints: dict[str, Array]) -> None:
    """Make a mesh of triangles, in metres and in the T pose closed, with at most this many triangles."""
    apply_modifier(context, target, "WELD", merge_threshold=WELD_M)
    # Closing goes face by face in Python, so it waits until there are few.
    decimate(context, target, 3 * triangles, joints)
    close(mesh_in(target))
    decimate(context, target, triangles, joints)
    close(mesh_in(target))
    if not 0 < len(mesh_in(target).polygons) <= triangles:
        raise UserError(f"The scan has too many loose pieces to be closed with {triangles:,} triangles.")


def decimate(context: Context, target: Any, triangles: int, joints: dict[str, Array]) -> None:
    count = len(target.data.polygons)
    if count <= triangles:
        return
    need = _need_for_detail(read(target.data.vertices, "co", 3), joints)
    # The decimator adds an edge's length to its cost by one less its weight, and never touches a weight of 0.
    weights = (1 - need / 2).round(3)
    order = np.argsort(weights, kind="stable")
    add_weights(target.vertex_groups.new(name=DETAIL), order, weights[order])
    apply_modifier(
        context,
        target,
        "DECIMATE",
        ratio=(triangles - 0.5) / count,
        vertex_group=DETAIL,
        vertex_group_factor=LENGTH_COST * count / triangles,
    )
    target.vertex_groups.remove(target.vertex_groups[DETAIL])


def apply_modifier(context: Context, target: Object, kind: Any, **settings: Any) -> None:
    modifier = target.modifiers.new(kind, kind)
    # Or Blender would run it once for the scene, and again to apply it.
    modifier.show_viewport = False
    for name, value in settings.items():
        setattr(modifier, name, value)
    with context.temp_override(object=target):
        bpy.ops.object.modifier_apply(modifier=modifier.name)


def _need_for_detail(points: Array, joints: dict[str, Array]) -> Array:
    """From 0 to 1. Faces and hands are looked at, and a joint bends only where it has edges."""
    spots = [(joints["head"] + np.array([0, -0.09, 0.02]), FACE_RADIUS_M, 1.0)]
    spots += [(joints[name], JOINT_RADIUS_M, JOINT_SHARE) for name in BENDING]
    for side in ("left", "right"):
        wrist, elbow = joints[f"{side}_wrist"], joints[f"{side}_elbow"]
        spots.append((wrist + 0.35 * (wrist - elbow), HAND_RADIUS_M, HAND_SHARE))
    need = np.zeros(len(points))
    for centre, radius, share in spots:
        need = np.maximum(need, share * np.exp(-((np.linalg.norm(points - centre, axis=1) / radius) ** 4)))
    return need
