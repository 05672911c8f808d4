"""What gives a mesh its look: which images and which colour attribute its materials really use."""

from collections.abc import Iterable, Iterator
from typing import Any

from bpy.types import Material, Mesh

from ..scene.materials import new_material

COLOUR_INPUTS = {
    "BSDF_PRINCIPLED": ("Base Color", "Emission Color"),
    "BSDF_METALLIC": ("Base Color",),
    **dict.fromkeys(
        ("BSDF_DIFFUSE", "BSDF_GLOSSY", "BSDF_TOON", "BSDF_SHEEN", "BSDF_TRANSLUCENT"), ("Color",)
    ),
    **dict.fromkeys(("SUBSURFACE_SCATTERING", "EMISSION", "BACKGROUND"), ("Color",)),
}
LAYER_NODES = ("ATTRIBUTE", "VERTEX_COLOR")
MATTE = 0.8
"""The roughness of a scan that gives none. At Blender's 0.5, cloth shines like latex."""


def used_nodes(material: Material | None) -> list[Any]:
    """The nodes that reach the material's output, those inside groups included."""
    tree: Any = material and material.node_tree
    return nodes_feeding(tree and tree.get_output_node("CYCLES"))


def nodes_feeding(last: Any) -> list[Any]:
    """With that node itself."""
    found: dict[Any, None] = {}
    waiting = [last]
    while waiting:
        if (node := waiting.pop()) is None or node in found:
            continue
        found[node] = None
        waiting += [link.from_node for socket in node.inputs for link in socket.links]
        if group := getattr(node, "node_tree", None):
            waiting += [inner for inner in group.nodes if inner.type == "GROUP_OUTPUT"]
    return list(found)


def image_nodes(materials: Iterable[Material | None]) -> Iterator[Any]:
    for material in materials:
        yield from (node for node in used_nodes(material) if getattr(node, "image", None))


def is_missing(image: Any) -> bool:
    """Its file is gone or cannot be decoded, so Blender draws it in magenta."""
    return not any(tile.size[0] for tile in image.tiles) if image.source == "TILED" else not image.size[0]


def colour_input(node: Any) -> Any:
    """The socket with a shader's colour, which for the unlit materials of photogrammetry is its glow."""
    sockets = [node.inputs[name] for name in COLOUR_INPUTS.get(node.type, ())]
    return next((socket for socket in sockets if socket.is_linked), sockets[0] if sockets else None)


def show_colour_layer(mesh: Mesh) -> None:
    """Have the active colour attribute colour each material that nothing else does."""
    layers = mesh.color_attributes
    if not layers:
        return
    name = layers.active_color_name or layers[0].name
    if not mesh.materials:
        mesh.materials.append(None)
    for slot, material in enumerate(mesh.materials):
        sockets = [socket for node in used_nodes(material) if (socket := colour_input(node))]
        if any(socket.is_linked for socket in sockets):
            continue
        mesh.materials[slot], shader = new_material(f"{material.name if material else mesh.name} Colours")
        tree = shader.id_data
        layer = tree.nodes.new("ShaderNodeVertexColor")
        layer.layer_name, shader.inputs["Roughness"].default_value = name, MATTE
        tree.links.new(layer.outputs["Color"], shader.inputs["Base Color"])


def used_colour_layers(mesh: Mesh, material: Material | None) -> set[str]:
    default = mesh.color_attributes.default_color_name
    return {
        node.attribute_name if node.type == "ATTRIBUTE" else node.layer_name or default
        for node in used_nodes(material)
        if node.type in LAYER_NODES
    }
