"""Making materials glow with one of their inputs, so that Cycles bakes that input and no lighting."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bpy.types import Material

from .shaders import LAYER_NODES, MATTE, colour_input, nodes_feeding, used_nodes

COLOUR, NORMAL, ROUGHNESS, METALLIC = "Colour", "Normal", "Roughness", "Metallic"
BLENDERS_ROUGHNESS = 0.5
_RELIEF = ("Normal", "Displacement")


@dataclass(frozen=True)
class Glow:
    """An Emission node that has taken a shader's place."""

    socket: Any
    sources: dict[str, Any]
    """For each channel: the output that fed the shader, or its constant."""

    def show(self, channel: str) -> None:
        links, source = self.socket.id_data.links, self.sources[channel]
        for link in self.socket.links:
            links.remove(link)
        if isinstance(source, float | tuple):
            self.socket.default_value = source if isinstance(source, tuple) else (source, source, source, 1)
        else:
            links.new(source, self.socket)


def replace_shaders(materials: Iterable[Material]) -> list[Glow]:
    """Metals and the unlit materials of photogrammetry would be black in Cycles's own colour pass."""
    glows = []
    for node in {node for material in materials for node in used_nodes(material)}:
        if node.type == "MIX_SHADER":
            _make_opaque(node)
        elif colour_input(node):
            emission = node.id_data.nodes.new("ShaderNodeEmission")
            glows.append(Glow(emission.inputs["Color"], _sources(node)))
            for socket in [link.to_socket for link in node.outputs[0].links]:
                node.id_data.links.new(emission.outputs[0], socket)
    return glows


def constant(glows: list[Glow], channel: str) -> float | None:
    """The value of a grey channel, if it is the same everywhere."""
    values = {glow.sources[channel] for glow in glows}
    return value if len(values) == 1 and isinstance(value := values.pop(), float) else None


def has_maps(materials: Iterable[Material], channel: str) -> bool:
    """Whether anything finer than the vertices may vary it. Other channels than normals must be glowing."""
    nodes = [node for material in materials for node in used_nodes(material)]
    if channel == NORMAL:
        links = (
            link for node in nodes for each in node.inputs if each.name in _RELIEF for link in each.links
        )
        nodes = [node for link in links for node in nodes_feeding(link.from_node)]
    return any(node.type.startswith("TEX_") for node in nodes)


def _make_opaque(mix: Any) -> None:
    factor, *shaders = mix.inputs
    for side, shader in enumerate(shaders):
        if any(link.from_node.type == "BSDF_TRANSPARENT" for link in shader.links):
            for link in factor.links:
                mix.id_data.links.remove(link)
            factor.default_value = 1 - side


def _sources(shader: Any) -> dict[str, Any]:
    def source(socket: Any) -> Any:
        value = socket.default_value
        return (
            socket.links[0].from_socket if socket.links else value if isinstance(value, float) else value[:]
        )

    colour = colour_input(shader)
    sources = {COLOUR: source(colour), ROUGHNESS: MATTE, METALLIC: 0.0}
    if shader.type == "BSDF_PRINCIPLED":
        sources |= {channel: source(shader.inputs[channel]) for channel in (ROUGHNESS, METALLIC)}
    # Such a material is only there to show a scan's vertex colours. Nobody chose its roughness.
    if sources[ROUGHNESS] == BLENDERS_ROUGHNESS and any(
        link.from_node.type in LAYER_NODES for link in colour.links
    ):
        sources[ROUGHNESS] = MATTE
    return sources
