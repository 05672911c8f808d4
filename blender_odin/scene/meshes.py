"""Meshes and point clouds from arrays."""

from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Mesh, Object

from ..arrays import Array, read, write
from .nodes import add_node_chain
from .polygons import NO_POLYGONS, Polygons

COLOUR_LAYER = "Col"
POINT_RADII_PER_SPACING = 0.5


def mesh_in(target: Object) -> Mesh:
    return cast(Mesh, target.data)


def new_mesh(name: str, points: Array, faces: Array | None = None) -> Mesh:
    """A smooth-shaded mesh. Faces with fewer corners than the rest are padded with -1."""
    return polygon_mesh(name, points, NO_POLYGONS if faces is None else Polygons.padded(faces))


def polygon_mesh(name: str, points: Array, polygons: Polygons) -> Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(points))
    move_points(mesh, points)
    if len(polygons.sizes):
        mesh.loops.add(len(polygons.vertices))
        mesh.polygons.add(len(polygons.sizes))
        corner_vertices: Any = mesh.attributes[".corner_vert"]
        write(corner_vertices.data, "value", polygons.vertices, np.int32)
        write(mesh.polygons, "loop_start", polygons.starts, np.int32)
        if polygons.edges:
            attributes: Any = mesh.attributes
            mesh.edges.add(len(polygons.edges[0]))
            for name, values in zip((".edge_verts", ".corner_edge"), polygons.edges, strict=True):
                write(attributes[name].data, "value", values, np.int32)
        mesh.update(calc_edges=not polygons.edges)
        mesh.shade_smooth()
    return mesh


def read_points(mesh: Mesh) -> Array:
    positions: Any = mesh.attributes.get("position")
    return read(positions.data, "vector", 3) if positions else np.empty((0, 3), np.float32)


def move_points(mesh: Mesh, points: Array) -> None:
    positions: Any = mesh.attributes["position"]
    write(positions.data, "vector", points)
    mesh.update()


def add_colours(mesh: Mesh, colours: Array, name: str = COLOUR_LAYER) -> None:
    """Linear RGB for each vertex, as the colour attribute that the viewport shows."""
    layer: Any = mesh.color_attributes.new(name, "FLOAT_COLOR", "POINT")
    write(layer.data, "color", np.column_stack([colours, np.ones(len(colours))]))
    mesh.color_attributes.active_color_name = mesh.color_attributes.default_color_name = name


def key_blocks(target: Object) -> list[Any]:
    keys = mesh_in(target).shape_keys
    return list(keys.key_blocks) if keys else []


def add_shape_key(target: Object, name: str, points: Array, value: float, limit: float | None = None) -> Any:
    key = target.shape_key_add(name=name, from_mix=False)
    write(key.points, "co", points)
    if limit:
        key.slider_min, key.slider_max = -limit, limit
    key.value = value
    return key


def point_radius(points: Array) -> float:
    """About half the spacing of points spread over a surface of this extent."""
    low, high = np.percentile(points[:: 1 + len(points) // 10_000], [1, 99], axis=0)
    return float(POINT_RADII_PER_SPACING * np.linalg.norm(high - low) / np.sqrt(len(points)))


def show_as_points(target: Object, radius: float) -> None:
    """Add a modifier that turns a mesh's vertices into a point cloud, which renders."""
    points, material = add_node_chain(target, "Points", "GeometryNodeMeshToPoints", "GeometryNodeSetMaterial")
    points.inputs["Radius"].default_value = radius
    material.inputs["Material"].default_value = target.active_material
