"""Copies of the user's scan, un-posed to the rest pose and skinned to the armature."""

from dataclasses import dataclass
from typing import Any

import bmesh
import numpy as np
from bpy.types import Context, Mesh, Object

from ..arrays import Array, Arrays, read, write
from ..scene.copying import mesh_of
from ..scene.editing import add_object
from ..scene.geometry import Piece, pieces
from ..scene.meshes import move_points, point_radius, show_as_points
from .members import attach
from .skeleton import Skeleton
from .skin import Skin
from .volume import fit_skin_to

NORMALS_IN_TRANSIT = "odin_normal"


@dataclass(frozen=True)
class Copy:
    name: str
    mesh: Mesh
    posed: Array
    polygon_of_triangle: Array
    world_from_local: Array
    was_point_cloud: bool


def bind_scan(
    context: Context, rig: Object, scan: list[Object], skeleton: Skeleton, result: Arrays
) -> list[Object]:
    """The result's rows follow the pieces of the scan in order, as `read_scan` joined them."""
    # All are copied first, because adding an object invalidates the evaluated scene.
    copies = [copy_piece(piece) for piece in pieces(context, scan)]
    point_ends = np.cumsum([len(copy.posed) for copy in copies])[:-1]
    triangle_ends = np.cumsum([len(copy.polygon_of_triangle) for copy in copies])[:-1]
    bound = []
    for copy, joints, weights, kept in zip(
        copies,
        np.split(result["scan_joints"], point_ends),
        np.split(result["scan_weights"], point_ends),
        np.split(result["scan_face_kept"], triangle_ends),
        strict=True,
    ):
        skin = fit_skin_to(skeleton, Skin(joints, weights))
        reshape(copy, np.unique(copy.polygon_of_triangle[~kept]), skeleton.pelvis_world)
        # Un-posed here, with the weights that Blender will use, so that posing gives the scan back exactly.
        rest = skin.unpose(copy.posed, skeleton.world_from_rest())
        move_points(copy.mesh, rest)
        target = add_object(context, f"{copy.name} Rigged", copy.mesh, beside=rig)
        skin.write(target, skeleton.names)
        attach(target, rig, "scan")
        if copy.was_point_cloud:
            show_as_points(target, point_radius(rest))
        bound.append(target)
    return bound


def copy_piece(piece: Piece) -> Copy:
    is_cloud = not isinstance(piece.data, Mesh)
    mesh = mesh_of(piece)
    polygons = (
        np.empty((0, 1), int) if is_cloud else read(piece.data.loop_triangle_polygons, "value", 1, np.int32)
    )
    return Copy(piece.name, mesh, piece.points(), polygons[:, 0], piece.world_from_local, is_cloud)


def reshape(copy: Copy, bridges: Array, centre: Array) -> None:
    """Cut the bridges, and undo what taking the object's transform into its mesh would do to its normals.

    Blender stores custom normals relative to the faces, so they follow a turn or a pose by themselves.
    """
    mesh, linear = copy.mesh, copy.world_from_local[:3, :3]
    mirrored = np.linalg.det(linear) < 0
    stretched = np.linalg.cond(linear) > 1.001
    free: Any = mesh.attributes.get("custom_normal")
    is_absolute = free is not None and free.data_type == "FLOAT_VECTOR"
    resets = mesh.has_custom_normals and (mirrored or stretched or is_absolute)
    if resets:
        normals = read(mesh.corner_normals, "vector", 3) @ np.linalg.inv(linear)
        if is_absolute:
            mesh.attributes.remove(free)
        carrier: Any = mesh.attributes.new(NORMALS_IN_TRANSIT, "FLOAT_VECTOR", "CORNER")
        write(carrier.data, "vector", normals / np.linalg.norm(normals, axis=1, keepdims=True))
    if mirrored:
        mesh.flip_normals()
    if len(bridges):
        cut_polygons(mesh, bridges)
    if resets:
        move_points(mesh, copy.posed - centre)
        carrier = mesh.attributes[NORMALS_IN_TRANSIT]
        normals = read(carrier.data, "vector", 3)
        mesh.attributes.remove(carrier)
        mesh.normals_split_custom_set(normals.tolist())


def cut_polygons(mesh: Mesh, polygons: Array) -> None:
    """Remove polygons and the edges that only they used. Vertices keep their numbers."""
    editable = bmesh.new()
    editable.from_mesh(mesh)
    editable.faces.ensure_lookup_table()
    faces = [editable.faces[index] for index in polygons.tolist()]
    edges = {edge for face in faces for edge in face.edges}
    for face in faces:
        editable.faces.remove(face)
    for edge in edges:
        if edge.is_wire:
            editable.edges.remove(edge)
    editable.to_mesh(mesh)
    editable.free()
