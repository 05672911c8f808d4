"""Materials, images and colour attributes, made ready for Blender's exporters."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import Mesh

from ..baking.shaders import image_nodes, is_missing, show_colour_layer, used_colour_layers


def prepare_looks(meshes: list[Mesh], prefix: str) -> list[str]:
    """Returns the names of the images that are missing, which it takes out of the materials."""
    nodes = set(image_nodes(material for mesh in meshes for material in mesh.materials))
    images = sorted({node.image for node in nodes}, key=lambda image: image.name_full)
    missing = [image for image in images if is_missing(image)]
    for node in [node for node in nodes if node.image in missing]:
        node.id_data.nodes.remove(node)
    _name_files([image for image in images if image not in missing and image.source != "TILED"], prefix)
    for mesh in meshes:
        show_colour_layer(mesh)
        # glTF multiplies the base colour by any that it is given.
        for name in set(mesh.color_attributes.keys()) - used_colour_layers(mesh):
            mesh.color_attributes.remove(mesh.color_attributes[name])
    return [image.name for image in missing]


def _name_files(images: list[Any], prefix: str) -> None:
    """FBX takes images with one file name for one image, and engines unpack all into one folder."""
    taken = set()
    for image in images:
        if image.source == "GENERATED":
            # Blender packs only what has been written to.
            image.pixels[0] = image.pixels[0]
        if not image.packed_file:
            image.pack()
        name = bpy.path.clean_name(Path(image.name).stem)
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        suffix = {"JPEG": ".jpg", "PNG": ".png"}.get(image.file_format) or Path(image.filepath).suffix
        image.filepath_raw = f"//{prefix}_{name}{suffix}"
