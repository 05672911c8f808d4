"""Simple materials, and their images."""

import zlib
from collections.abc import Iterator
from typing import Any

import bpy
from bpy.types import Image, Material, NodeTree

_MADE = "odin_made"
"""On a material that ODin made for rebuilt faces: a checksum of it and its images as they were then."""


def new_material(name: str) -> tuple[Material, Any]:
    """A material, and its Principled BSDF node."""
    material = bpy.data.materials.new(name)
    material.use_nodes = True
    # By type, because node names are translated.
    (shader,) = (node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
    return material, shader


def coloured_by(name: str, node_type: str, **settings: Any) -> Material:
    """A material whose base colour comes from one node with these settings."""
    material, shader = new_material(name)
    tree = material.node_tree
    node = tree.nodes.new(node_type)
    node.location = (shader.location.x - 350, shader.location.y)
    for setting, value in settings.items():
        setattr(node, setting, value)
    tree.links.new(node.outputs["Color"], shader.inputs["Base Color"])
    tree.nodes.active = node
    return material


def attribute_material(name: str, attribute: str) -> Material:
    return coloured_by(name, "ShaderNodeAttribute", attribute_name=attribute)


def packed_image(name: str, png: bytes) -> Image:
    image: Any = bpy.data.images.new(name, 1, 1)
    image.filepath_raw = f"//{bpy.path.clean_name(name)}.png"
    image.pack(data=png, data_len=len(png))
    image.source = "FILE"
    return image


def images_in(tree: NodeTree | None) -> Iterator[Image]:
    for node in tree.nodes if tree else ():
        if image := getattr(node, "image", None):
            yield image
        yield from images_in(getattr(node, "node_tree", None))


def settings_checksum(material: Any) -> int:
    """Of its nodes, their inputs and their links, whichever images they show."""
    facts = []
    for node in material.node_tree.nodes:
        for socket in node.inputs:
            value = getattr(socket, "default_value", None)
            links = [(link.from_node.name, link.from_socket.identifier) for link in socket.links]
            facts.append((node.name, links or (value[:] if hasattr(value, "__len__") else value)))
    return zlib.crc32(repr(facts).encode())


def mark_as_made(material: Material) -> None:
    material[_MADE] = _whole_checksum(material)


def is_made(material: Material | None) -> bool:
    """Whether it belongs to one mesh's rebuilt faces, and so is no use on the next."""
    return bool(material and material.get(_MADE))


def is_edited(material: Material | None) -> bool:
    """Whether the user has changed a material that `is_made`, or painted on it."""
    return bool(material and is_made(material) and material[_MADE] != _whole_checksum(material))


def _whole_checksum(material: Material) -> str:
    files = [
        zlib.crc32(image.packed_file.data) if image.packed_file and not image.is_dirty else None
        for image in list[Any](images_in(material.node_tree))
    ]
    return str((settings_checksum(material), *files))
