"""Materials, images and colour attributes, made ready for Blender's exporters."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Mesh

from ..arrays import read, write
from ..baking.shaders import (
    MATTE,
    colour_input,
    image_nodes,
    is_missing,
    nodes_feeding,
    show_colour_layer,
    used_colour_layers,
    used_nodes,
)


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
        _drop_unused_colours(mesh)
    return [image.name for image in missing]


def _drop_unused_colours(mesh: Any) -> None:
    """glTF multiplies the base colour by any that it is given, so faces that use none get white."""
    layers = mesh.color_attributes
    for name in [layer.name for layer in layers]:
        uses = np.array([name in used_colour_layers(mesh, material) for material in mesh.materials])
        if not uses.any():
            layers.remove(layers[name])
        elif not uses.all():
            colours = read(layers[name].data, "color", 4)
            if layers[name].domain == "POINT":
                colours = colours[read(mesh.loops, "vertex_index", 1, np.int32)[:, 0]]
            slots, sizes = (
                read(mesh.polygons, field, 1, np.int32)[:, 0] for field in ("material_index", "loop_total")
            )
            colours[~np.repeat(uses.take(slots, mode="clip"), sizes)] = 1
            layers.remove(layers[name])
            write(layers.new(name, "FLOAT_COLOR", "CORNER").data, "color", colours)
            layers.default_color_name = layers.active_color_name = name


def show_textures_to_fbx(meshes: list[Mesh]) -> None:
    """Its exporter only finds an image that is wired straight into a Principled BSDF."""
    for material in {material for mesh in meshes for material in mesh.materials}:
        nodes = used_nodes(material)
        sockets = [socket for node in nodes if (socket := colour_input(node)) and socket.is_linked]
        feeding = [node for socket in sockets for node in nodes_feeding(socket.links[0].from_node)]
        if not (image := next((node.image for node in feeding if getattr(node, "image", None)), None)):
            continue
        tree: Any = material.node_tree
        shader = nodes[0].inputs["Surface"].links[0].from_node
        if shader.type != "BSDF_PRINCIPLED":
            shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
            shader.inputs["Roughness"].default_value = MATTE
            tree.links.new(shader.outputs[0], nodes[0].inputs["Surface"])
        if not any(link.from_node.type == "TEX_IMAGE" for link in shader.inputs["Base Color"].links):
            texture = tree.nodes.new("ShaderNodeTexImage")
            texture.image = image
            tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])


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
