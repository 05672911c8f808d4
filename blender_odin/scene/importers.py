"""Scans that come with materials: through Blender's own importers, or with the images that a file names."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object

from ..arrays import Arrays, write
from ..errors import UserError
from .materials import coloured_by, packed_image
from .meshes import mesh_in

GLTF = ("import_scene", "gltf", {"merge_vertices": True, "disable_bone_shape": True})
USD_EXTRAS = ("set_frame_range", "import_cameras", "import_lights", "create_world_material")
IMPORTERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    ".glb": GLTF,
    ".gltf": GLTF,
    ".fbx": ("import_scene", "fbx", {"use_anim": False}),
    ".usdz": ("wm", "usd_import", dict.fromkeys(USD_EXTRAS, False)),
}


def import_with_blender(context: Context, path: Path) -> list[Object]:
    """The new meshes and point clouds, the largest first."""
    group, name, options = IMPORTERS[path.suffix.lower()]
    operators, render, before = getattr(bpy.ops, group), context.scene.render, set(bpy.data.objects)
    if name not in dir(operators):
        raise UserError(f"Blender's importer for {path.name} is turned off. Enable it under Add-ons.")
    # The FBX importer sets the scene's rate to the file's, which would retime the user's animation.
    rate = render.fps, render.fps_base
    try:
        getattr(operators, name)(filepath=str(path), **options)
    except RuntimeError as error:
        cause = [
            line for line in str(error).splitlines() if line.strip() and not line.startswith("Location")
        ][-1]
        raise UserError(f"Blender cannot import {path.name}. {cause.removeprefix('Error: ')}") from error
    finally:
        render.fps, render.fps_base = rate
    added = [each for each in context.view_layer.objects if each and each not in before]
    if not (scans := [each for each in added if each.type in ("MESH", "POINTCLOUD")]):
        raise UserError(f"{path.name} holds no mesh or point cloud.")
    return sorted(scans, key=lambda each: -each.dimensions.length)


def add_texture(target: Object, scan: Arrays) -> None:
    """A material for each image, a path or a PNG's bytes, after any that serves the faces with none."""
    mesh = mesh_in(target)
    write(mesh.uv_layers.new().uv, "vector", scan["uvs"])
    slots = np.where(scan["image_of_face"] < 0, 0, scan["image_of_face"] + len(mesh.materials))
    write(mesh.polygons, "material_index", slots, np.int32)
    for source in (scan[f"image_{number}"] for number in range(scan["image_of_face"].max() + 1)):
        image = (
            packed_image(target.name, source.tobytes()) if source.ndim else bpy.data.images.load(str(source))
        )
        mesh.materials.append(coloured_by(Path(image.name).stem, "ShaderNodeTexImage", image=image))
