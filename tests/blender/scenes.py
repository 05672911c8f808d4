"""Making and measuring scenes, with none of the extension's own code."""

import bpy
import numpy as np
from mathutils import Quaternion

from odin_engine.body.asset import load_body

MM = 0.001


def add_mesh(name, points, faces=()):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(np.asarray(points).tolist(), [], np.asarray(faces).tolist())
    added = bpy.data.objects.new(name, mesh)
    bpy.context.scene.collection.objects.link(added)
    select(added)
    return added


def add_scan(fit, name="Scan"):
    """The fit's own surface, with the body's quads and UVs."""
    body = load_body()
    centre = fit.vertices.mean(0).astype(np.float32)
    scan = add_mesh(name, fit.vertices - centre, body.quads)
    scan.location = centre
    scan.data.uv_layers.new(name="Photo").uv.foreach_set("vector", body.uvs[body.quad_uvs].flatten().numpy())
    scan.data.shade_smooth()
    return scan


def paint(target, colours, name="Paint"):
    layer = target.data.color_attributes.new(name, "FLOAT_COLOR", "POINT")
    layer.data.foreach_set("color", np.column_stack([colours, np.ones(len(colours))]).ravel())


def select(*objects):
    for each in bpy.context.selected_objects:
        each.select_set(False)
    for each in objects:
        each.select_set(True)
    bpy.context.view_layer.objects.active = objects[0] if objects else None


def values(collection, field):
    return np.array([getattr(item, field) for item in collection])


def evaluated(target):
    return target.evaluated_get(bpy.context.evaluated_depsgraph_get())


def world_points(target):
    shown = evaluated(target)
    points = np.empty(3 * len(shown.data.attributes["position"].data), np.float32)
    shown.data.attributes["position"].data.foreach_get("vector", points)
    matrix = np.array(shown.matrix_world, float)
    return points.reshape(-1, 3) @ matrix[:3, :3].T + matrix[:3, 3]


def farthest(points, others):
    return np.linalg.norm(points - others, axis=1).max()


def contents():
    """The name of everything in the file."""
    kinds = [
        getattr(bpy.data, kind.identifier) for kind in bpy.data.bl_rna.properties if kind.type == "COLLECTION"
    ]
    return {repr(block) for kind in kinds for block in kind}


def run(operator, **options):
    """Run one of ODin's operators, and return the object that it leaves active."""
    assert getattr(bpy.ops.odin, operator)(**options) == {"FINISHED"}
    return bpy.context.view_layer.objects.active


def body_of(rig):
    return next(child for child in rig.children if child.get("odin_role") == "body")


def turn(rig, bone, axis, degrees):
    rig.pose.bones[bone].rotation_quaternion = Quaternion(np.eye(3)["XYZ".index(axis)], np.radians(degrees))


def clear_pose(rig):
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
