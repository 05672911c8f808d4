"""A picture of figures side by side, rendered with no display."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object, Scene
from mathutils import Matrix, Vector

from build_support.scratch_blender import MODULE

GREY, BONE_BLUE, INK = (0.27, 0.28, 0.31, 1), (0.02, 0.25, 0.9, 1), (0.02, 0.02, 0.03, 1)
BONE_POINTS = np.array([(0, 0, 0), (1, 0.15, 0), (0, 0.15, 1), (-1, 0.15, 0), (0, 0.15, -1), (0, 1, 0)])
BONE_FACES = [(tip, 1 + side, 1 + (side + 1) % 4) for tip in (0, 5) for side in range(4)]
POINT_RADIUS = 0.002
MARGIN = 0.12
"""Around each figure, in heights of the tallest."""


@dataclass(frozen=True)
class Figure:
    """Meshes as they evaluate now, turned to face -Y."""

    caption: str
    meshes: list[Mesh]

    @classmethod
    def of(cls, caption: str, objects: list[Object], rig: Object, bones: bool = False) -> "Figure":
        depsgraph = bpy.context.evaluated_depsgraph_get()
        posed, meshes = rig.evaluated_get(depsgraph), []
        view = facing_front(posed)
        for source in objects:
            mesh = bpy.data.meshes.new_from_object(source.evaluated_get(depsgraph))
            mesh.transform(view @ source.matrix_world)
            meshes.append(mesh)
        return cls(caption, [*meshes, bones_mesh(posed, view)] if bones else meshes)

    def bounds(self) -> Any:
        points = np.concatenate([[vertex.co[:] for vertex in mesh.vertices] for mesh in self.meshes])
        return points.min(axis=0), points.max(axis=0)


def facing_front(rig: Object) -> Matrix:
    """A figure that is about upright is only turned about Z, so that it keeps its lean."""
    pelvis = rig.pose.bones["pelvis"]
    turn = (pelvis.matrix @ pelvis.bone.matrix_local.inverted()).to_3x3()
    if turn[2][2] > 0.5:
        turn = Matrix.Rotation(turn.to_euler().z, 3, "Z")
    return turn.transposed().to_4x4() @ Matrix.Translation(-(rig.matrix_world @ pelvis.head))


def bones_mesh(rig: Object, view: Matrix) -> Mesh:
    """Armatures do not render. The camera is orthographic, so nearer bones are only drawn on top."""
    size = max(rig.dimensions.to_tuple())
    nearer = Matrix.Translation((0, -size, 0)) @ view @ rig.matrix_world
    points: list[Vector] = []
    faces = []
    for bone in rig.pose.bones:
        if bone.bone.use_deform and not bone.constraints:
            width = min(0.14 * bone.length, 0.012 * size)
            faces += (np.array(BONE_FACES) + len(points)).tolist()
            points += [
                nearer @ bone.matrix @ Vector(point) for point in BONE_POINTS * (width, bone.length, width)
            ]
    mesh = bpy.data.meshes.new("Bones")
    mesh.from_pydata(points, [], faces)
    mesh.materials.append(plain(BONE_BLUE))
    return mesh


def plain(colour: tuple[float, ...]) -> Material:
    material = bpy.data.materials.new("Plain")
    material.diffuse_color, material.roughness = colour, 0.6
    return material


def add(scene: Scene, data: Any, location: Any = (0, 0, 0), rotation: Any = (0, 0, 0)) -> Object:
    added = bpy.data.objects.new(data.name, data)
    added.location, added.rotation_euler = location, rotation
    scene.collection.objects.link(added)
    return added


def add_figure(scene: Scene, figure: Figure, location: Any, scale: float) -> None:
    for mesh in figure.meshes:
        if not mesh.materials:
            mesh.materials.append(plain(GREY))
        added = add(scene, mesh, location)
        added.scale = (scale,) * 3
        if not mesh.polygons:
            sys.modules[MODULE].scene.meshes.show_as_points(added, POINT_RADIUS / scale)
        added.visible_shadow = added.visible_diffuse = not mesh.name.startswith("Bones")


def add_caption(scene: Scene, caption: str, x: float) -> None:
    text: Any = bpy.data.curves.new("Caption", "FONT")
    text.body, text.size, text.align_x = caption, 0.055, "CENTER"
    text.materials.append(plain(INK))
    add(scene, text, (x, -2, -MARGIN * 0.8), (np.pi / 2, 0, 0)).visible_shadow = False


def render(figures: list[Figure], path: Path, height_px: int = 520) -> None:
    scene: Any = bpy.data.scenes.new("Picture")
    bounds = [figure.bounds() for figure in figures]
    scale = 1 / max(high[2] - low[2] for low, high in bounds)
    width = 0.0
    for figure, (low, high) in zip(figures, bounds, strict=True):
        slot = scale * (high[0] - low[0]) + 2 * MARGIN
        add_figure(scene, figure, (width + MARGIN - scale * low[0], 0, -scale * low[2]), scale)
        add_caption(scene, figure.caption, width + slot / 2)
        width += slot

    height = 1 + 2 * MARGIN
    camera = bpy.data.cameras.new("Camera")
    camera.type, camera.sensor_fit, camera.ortho_scale = "ORTHO", "VERTICAL", height
    scene.camera = add(scene, camera, (width / 2, -10, 0.5 - MARGIN / 3), (np.pi / 2, 0, 0))
    sun: Any = bpy.data.lights.new("Sun", "SUN")
    sun.energy, sun.angle = 2.2, 0.5
    add(scene, sun, rotation=(0.9, 0, -0.7))
    scene.world = bpy.data.worlds.new("Backdrop")
    scene.world.color = (0.75, 0.75, 0.77)
    scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", 24, 1
    scene.cycles.use_denoising, scene.view_settings.view_transform = False, "Standard"
    scene.render.resolution_x, scene.render.resolution_y = round(height_px * width / height), height_px
    scene.render.filepath, scene.render.image_settings.color_mode = str(path), "RGB"
    # Or the picture would carry the date and the path of the .blend file.
    scene.render.use_stamp_filename = scene.render.use_stamp_date = False
    scene.render.dither_intensity, scene.render.image_settings.compression = 0, 100
    bpy.ops.render.render(write_still=True, scene=scene.name)
