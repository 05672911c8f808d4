"""A scan's arrays as a new object."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object

from ..arrays import Array, Arrays, write
from .editing import add_object, select_only
from .materials import attribute_material
from .meshes import COLOUR_LAYER, add_colours, point_radius, polygon_mesh, show_as_points
from .polygons import NO_POLYGONS, Polygons

OWN_ORIGIN_PAST_SIZES = 10


def add_scan(context: Context, name: str, scan: Arrays, polygons: Polygons = NO_POLYGONS) -> Object:
    """`points`, in world space, with any `normals` and linear `colours`."""
    origin = origin_for(scan["points"])
    mesh = polygon_mesh(name, scan["points"] - origin, polygons)
    if "normals" in scan:
        normals: Any = mesh.attributes.new("normal", "FLOAT_VECTOR", "POINT")
        write(normals.data, "vector", scan["normals"])
    if "colours" in scan:
        add_colours(mesh, scan["colours"])
        mesh.materials.append(attribute_material(name, COLOUR_LAYER))
    target = add_object(context, name, mesh)
    target.location = origin.tolist()
    if not mesh.polygons:
        make_point_cloud(context, target, mesh, point_radius(scan["points"]))
    return target


def middle_and_size(points: Array) -> tuple[Array, float]:
    """Without outliers, such as the zeros that some scanners write for lost points."""
    low, middle, high = np.percentile(points[:: 1 + len(points) // 10_000], [25, 50, 75], axis=0)
    return middle, 2 * float(np.linalg.norm(high - low))


def origin_for(points: Array) -> Array:
    """Vertices are single precision, so a distant scan keeps its detail only about an origin of its own.

    An object's location is single precision too, so the origin is rounded before it is subtracted.
    """
    middle, size = middle_and_size(points)
    distant = np.linalg.norm(middle) > OWN_ORIGIN_PAST_SIZES * size
    return middle.astype(np.float32) if distant else np.zeros(3, np.float32)


def make_point_cloud(context: Context, target: Object, mesh: Mesh, radius: float) -> None:
    radii: Any = mesh.attributes.new("radius", "FLOAT", "POINT")
    write(radii.data, "value", np.full(len(mesh.vertices), radius))
    if bpy.app.version < (4, 5):
        # Point cloud objects are still experimental there.
        show_as_points(target, radius)
        return
    # Python cannot size a point cloud itself.
    select_only(context, [target])
    bpy.ops.object.convert(target="POINTCLOUD")
    bpy.data.meshes.remove(mesh)
