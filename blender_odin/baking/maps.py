"""Baked maps: their files, and the material that shows them in Blender and in every exported format."""

from pathlib import Path
from typing import Any

from bpy.types import Material

from ..scene.materials import new_material, packed_image
from .channels import COLOUR, METALLIC, NORMAL, ROUGHNESS

INPUTS = {COLOUR: "Base Color", METALLIC: "Metallic", ROUGHNESS: "Roughness", NORMAL: "Normal"}


def map_path(folder: Path, channel: str) -> Path:
    return folder / f"{channel}.png"


def read_maps(folder: Path) -> dict[str, bytes]:
    """The PNG file of each channel that was baked."""
    return {channel: path.read_bytes() for channel in INPUTS if (path := map_path(folder, channel)).exists()}


def material_with_maps(name: str, maps: dict[str, bytes]) -> Material:
    material, shader = new_material(name)
    tree: Any = material.node_tree
    for row, (channel, png) in enumerate(maps.items()):
        node = tree.nodes.new("ShaderNodeTexImage")
        node.image = packed_image(f"{name} {channel}", png)
        node.location = (shader.location.x - 600, shader.location.y - 300 * row)
        output = node.outputs["Color"]
        if channel == COLOUR:
            # The solid viewport shows this one.
            tree.nodes.active = node
        else:
            node.image.colorspace_settings.is_data = True
        if channel == NORMAL:
            decoder = tree.nodes.new("ShaderNodeNormalMap")
            decoder.location = (shader.location.x - 250, node.location.y)
            tree.links.new(output, decoder.inputs["Color"])
            output = decoder.outputs["Normal"]
        tree.links.new(output, shader.inputs[INPUTS[channel]])
    return material
