"""Baking, in a scratch scene that holds the body in its fitted pose and stand-ins for the scan."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Image, Mesh, Object
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from ..arrays import Array, Arrays, read
from ..errors import UserError
from ..rig.correctives import corrective_amounts, hold_correctives
from ..rig.members import body_of, deform_with
from ..rig.pose import write_pose
from ..rig.record import Record
from ..rig.skeleton import Skeleton
from ..rig.volume import followed_joint
from ..scene.copying import undeformed_copy
from ..scene.editing import link, scratch_scene, temporary_data
from ..scene.geometry import pieces, read_scan
from ..scene.materials import attribute_material, new_material
from ..scene.meshes import COLOUR_LAYER, add_colours, move_points
from .filling import fill_holes
from .sources import matte_mesh, nearest_colours

REACH_M = 0.04
"""How far outside and inside the skin the scan is looked for."""
LEAST_COVERED = 0.1
"""The share of the body under which the scan cannot be where it was fitted."""
CLOUD_SUBDIVISIONS = 2
MISPLACED = "The scan no longer lies on the fitted body. Move it back, or press Refine."


def bake_colours(context: Context, rig: Object, scan: list[Object], resolution: int) -> Image:
    if "cycles" not in context.preferences.addons:
        raise UserError("Baking needs the Cycles add-on. Enable it in the preferences.")
    if not body_of(rig).data.uv_layers:  # type: ignore[union-attr]
        raise UserError(
            "The body has no UVs. Name an OBJ that has some as the Topology in ODin's preferences."
        )
    record = Record.load(rig)
    reach = REACH_M * record.units_per_metre
    image: Any = bpy.data.images.new(f"{body_of(rig).name} Colour", resolution, resolution)
    with temporary_data():
        surfaces = [
            (matte_mesh(piece), piece.world_from_local) for piece in pieces(context, scan) if piece.has_faces
        ]
        cloud = None if surfaces else read_scan(context, scan, with_colours=True)
        with scratch_scene(context) as scene:
            body = fitted_body(context, rig, record)
            if cloud:
                surfaces = [coloured_body(context, body, cloud, reach)]
            sources = [link(scene, "Scan", mesh, Matrix(matrix.tolist())) for mesh, matrix in surfaces]
            pixels = cast_rays(context, body, sources, resolution, reach)
    known = pixels[..., 3] > 0.5
    if known.mean() < LEAST_COVERED:
        raise UserError(MISPLACED)
    image.pixels.foreach_set(np.dstack([fill_holes(pixels[..., :3], known), np.ones_like(known)]).ravel())
    image.pack()
    return image


def fitted_body(context: Context, rig: Object, record: Record) -> Object:
    """A copy of the body that lies on the scan, however the rig has been posed or moved since."""
    scene, skeleton = context.scene, Skeleton.of(record)
    armature: Any = rig.copy()
    armature.data, armature.parent = rig.data.copy(), None
    scene.collection.objects.link(armature)
    armature.animation_data_clear()
    for owner in (armature, *(bone for bone in armature.pose.bones if not followed_joint(bone.name))):
        for constraint in list(owner.constraints):
            owner.constraints.remove(constraint)
    armature.matrix_world = Matrix.Translation(skeleton.pelvis_world.tolist())
    write_pose(armature, skeleton)
    skinned = undeformed_copy(scene, body_of(rig))
    hold_correctives(skinned, corrective_amounts(skeleton))
    skinned.matrix_basis, skinned.hide_render = Matrix(), True
    deform_with(skinned, armature)
    posed = bpy.data.meshes.new_from_object(skinned.evaluated_get(context.evaluated_depsgraph_get()))
    return link(scene, "Body", posed, armature.matrix_world)


def coloured_body(context: Context, body: Object, cloud: Arrays, reach: float) -> tuple[Mesh, Array]:
    """Rays miss a point cloud, so a fine copy of the body takes its colours and stands in for it."""
    if "colours" not in cloud:
        raise UserError("The point cloud has no colours to bake.")
    finer: Any = body.modifiers.new("Finer", "SUBSURF")
    finer.subdivision_type, finer.levels = "SIMPLE", CLOUD_SUBDIVISIONS
    evaluated = body.evaluated_get(context.evaluated_depsgraph_get())
    mesh, matrix = bpy.data.meshes.new_from_object(evaluated), np.array(evaluated.matrix_world)
    body.modifiers.remove(finer)
    skin = read(mesh.vertices, "co", 3)
    colours, distances = nearest_colours(cloud["points"] - matrix[:3, 3], cloud["colours"], skin)
    if (distances < reach).mean() < LEAST_COVERED:
        raise UserError(MISPLACED)
    add_colours(mesh, colours)
    mesh.materials.clear()
    mesh.materials.append(attribute_material("Colours", COLOUR_LAYER))
    return mesh, matrix


def cage_around(mesh: Any, reach: float) -> Mesh:
    """Where rays start: outside hair and clothes, but at most halfway to the next finger or thigh."""
    points, normals = read(mesh.vertices, "co", 3), read(mesh.vertex_normals, "vector", 3)
    tree: Any = BVHTree.FromPolygons(points.tolist(), [polygon.vertices for polygon in mesh.polygons])
    starts = points + 0.01 * reach * normals
    hits = [
        tree.ray_cast(start, normal)[3]
        for start, normal in zip(starts.tolist(), normals.tolist(), strict=True)
    ]
    heights = np.array([reach if hit is None else min(reach, hit / 2) for hit in hits])
    cage = mesh.copy()
    move_points(cage, starts + heights[:, None] * normals)
    return cage


def cast_rays(context: Context, body: Object, sources: list[Object], size: int, reach: float) -> Array:
    """(size, size, 4): sRGB colours, with an alpha of zero where no ray met the scan."""
    scene: Any = context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
    canvas: Any = bpy.data.images.new("Canvas", size, size, alpha=True)
    canvas.generated_color = (0, 0, 0, 0)
    body.data.materials.clear()  # type: ignore[union-attr]
    body.active_material, _ = new_material("Canvas")
    nodes: Any = body.active_material.node_tree.nodes
    nodes.active = nodes.new("ShaderNodeTexImage")
    nodes.active.image = canvas
    cage = link(scene, "Cage", cage_around(body.data, reach), body.matrix_world)
    with context.temp_override(active_object=body, object=body, selected_objects=[body, *sources]):
        bpy.ops.object.bake(
            type="DIFFUSE",
            pass_filter={"COLOR"},
            use_selected_to_active=True,
            use_cage=True,
            cage_object=cage.name,
            max_ray_distance=2 * reach,
            margin=0,
            use_clear=False,
            target="IMAGE_TEXTURES",
        )
    pixels = np.empty((size, size, 4), np.float32)
    canvas.pixels.foreach_get(pixels.ravel())
    return pixels
