"""Resample."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object

from ..arrays import Arrays, write
from ..engine.job import Request
from ..engine.queue import Step
from ..scene.editing import add_object, select_only
from ..scene.geometry import read_scan
from ..scene.materials import attribute_material
from ..scene.meshes import COLOUR_LAYER, add_colours, new_mesh, point_radius, show_as_points
from ..scene.selection import selected_people
from ..scene.source import Source
from ..settings import ResampleOptions
from .engine_operator import EngineOperator


class Resample(ResampleOptions, EngineOperator):
    """Add a denoised, denser or thinner point cloud of the selection, and leave the selection as it is"""

    bl_idname = "odin.resample"
    bl_label = "Resample"

    def plan(self, context: Context) -> list[Step]:
        size = {"count": self.count} if self.count else {"ratio": self.ratio}
        options = {**size, "drop_strays": self.drop_strays}
        return [resampling_step(context, scan, options) for scan in selected_people(context)]


def resampling_step(context: Context, scan: list[Object], options: dict[str, Any]) -> Step:
    request = Request("resample", options, read_scan(context, scan, with_colours=True))
    source = Source.of(context, scan)

    def write_cloud(context: Context, cloud: Arrays) -> list[Object]:
        source.find(context)
        return [add_point_cloud(context, f"{source.name} Resampled", cloud)]

    return Step(source.name, request, write_cloud)


def add_point_cloud(context: Context, name: str, cloud: Arrays) -> Object:
    # Vertices are single precision, so a distant cloud keeps its detail only about an origin of its own.
    origin = cloud["points"].mean(axis=0).astype("float32")
    mesh = new_mesh(name, cloud["points"] - origin)
    normals: Any = mesh.attributes.new("normal", "FLOAT_VECTOR", "POINT")
    write(normals.data, "vector", cloud["normals"])
    radius = point_radius(cloud["points"])
    radii: Any = mesh.attributes.new("radius", "FLOAT", "POINT")
    write(radii.data, "value", np.full(len(mesh.vertices), radius))
    if "colours" in cloud:
        add_colours(mesh, cloud["colours"])
        mesh.materials.append(attribute_material(name, COLOUR_LAYER))
    target = add_object(context, name, mesh)
    target.location = origin
    if bpy.app.version < (4, 5):
        # Point cloud objects are still experimental there.
        show_as_points(target, radius)
        return target
    # Python cannot size a point cloud itself.
    select_only(context, [target])
    bpy.ops.object.convert(target="POINTCLOUD")
    bpy.data.meshes.remove(mesh)
    return target


CLASSES = (Resample,)
