"""The colour that a scan shows at each vertex, from its base colour textures or its colour attribute."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, Material
from mathutils import Euler

from ..arrays import Array, read
from .drafts import read_images
from .layers import ActiveLayers, read_integers
from .pieces import Piece
from .polygons import corner_of_vertices, turned_to

SPOT_SHARES = np.array([0.5, 0.25, 0.25], np.float32)
"""A vertex is sampled a little way into one of its triangles, as the edge of a UV island may be unpainted."""
_WIDEST_IMAGE = 2048
"""In pixels. Blender gives an image only whole and as floats, which take 1 GB at 8,192."""
_COLOUR_INPUTS = ("Base Color", "Color")
_UNPAINTED = (0.8, 0.8, 0.8)
"""What Blender shows where there is no material."""


def srgb_from_linear(colours: Array) -> Array:
    return np.where(colours <= 0.0031308, 12.92 * colours, 1.055 * colours.clip(0) ** (1 / 2.4) - 0.055)


def linear_from_srgb(colours: Array) -> Array:
    return np.where(colours <= 0.04045, colours / 12.92, ((colours.clip(0) + 0.055) / 1.055) ** 2.4)


@dataclass(frozen=True)
class Texture:
    image: Image
    uv_map: str
    mapping: Any

    def stored(self) -> Array:
        """As bytes if the image is, since a scan may have dozens."""
        if self.image.session_uid not in read_images:
            pixels = _pixels(self.image)
            pixels = pixels if self.image.is_float else (pixels * 255 + 0.5).astype(np.uint8)
            read_images[self.image.session_uid] = pixels
        return read_images[self.image.session_uid]

    def colours_at(self, uvs: Array) -> Array:
        """Linear RGB."""
        values = self.values_at(uvs)
        colours = values[:, : 3 if values.shape[1] >= 3 else 1]
        return colours if self.image.is_float else linear_from_srgb(colours)

    def values_at(self, uvs: Array) -> Array:
        """Every channel, as the image stores it."""
        if self.mapping:
            move, turn, scale = (self.mapping.inputs[place].default_value for place in (1, 2, 3))
            uvs = uvs * scale[:2] @ np.array(Euler(turn).to_matrix())[:2, :2].T + move[:2]
        height, width = (pixels := self.stored()).shape[:2]
        columns, rows = np.floor(np.nan_to_num(uvs) * (width, height)).astype(np.int64).T
        values = pixels[rows % height, columns % width]
        return values if self.image.is_float else values / np.float32(255)


def has_colours(piece: Piece) -> bool:
    return piece.colour_attribute() is not None or is_textured(piece)


def is_textured(piece: Piece) -> bool:
    return bool(textures_of(piece))


def textures_of(piece: Piece) -> list[Texture]:
    return [texture for material in piece.materials() if (texture := _texture(piece, material))]


def shown_colours(piece: Piece) -> Array:
    """Linear RGB for each point."""
    painted, materials = piece.colours(), piece.materials() or [None]
    if painted is not None and not is_textured(piece):
        return painted
    colours = np.empty((piece.point_count, 3), np.float32) if painted is None else painted
    if not piece.has_faces:
        colours[:] = _flat_colour(materials[0])
        return colours
    places = corner_of_vertices(piece.triangles(), piece.point_count)
    corners, slots = turned_to(piece.triangle_corners(), places), read_integers(piece.data, "material_index")
    slots = slots[piece.polygon_of_triangle()[places // 3]] if len(slots) else np.zeros_like(places)
    for slot, material in enumerate(materials):
        rows = np.flatnonzero(slots.clip(0, len(materials) - 1) == slot)
        if len(rows) and (texture := _texture(piece, material)):
            uvs = read(piece.data.attributes[texture.uv_map].data, "vector", 2)
            colours[rows] = texture.colours_at(SPOT_SHARES @ uvs[corners[rows]])
        elif painted is None:
            colours[rows] = _flat_colour(material)
    return colours.clip(0, 1)


def _texture(piece: Piece, material: Material | None) -> Texture | None:
    if not piece.has_faces:
        return None
    return texture_in(material, piece.data.uv_layers.keys(), ActiveLayers.of(piece.data).render_uv)


def texture_in(material: Material | None, uv_maps: Container[str], render_uv: str) -> Texture | None:
    """The one that gives its base colour, on a mesh with these UV maps."""
    images = (node for node in _colour_nodes(material) if node.type == "TEX_IMAGE" and node.image)
    node = next(images, None)
    if node is None or not all(node.image.size):
        return None
    feeding = {each.type: each for each in _upstream(node)}
    named = feeding["UVMAP"].uv_map if "UVMAP" in feeding else ""
    uv_map = named or render_uv
    return Texture(node.image, uv_map, feeding.get("MAPPING")) if uv_map in uv_maps else None


def _flat_colour(material: Material | None) -> Any:
    for node in _colour_nodes(material):
        if node.type == "BSDF_PRINCIPLED":
            return node.inputs["Base Color"].default_value[:3]
    return material.diffuse_color[:3] if material else _UNPAINTED


def _colour_nodes(material: Any) -> Iterator[Any]:
    output = material and material.node_tree and material.node_tree.get_output_node("ALL")
    return _upstream(output) if output else iter(())


def _upstream(node: Any) -> Iterator[Any]:
    """The nodes that feed this one, nearest first, leaving out those that set roughness, normals or alpha."""
    waiting, seen = [node], {node}
    for each in waiting:
        inputs = [socket for socket in each.inputs if socket.identifier in _COLOUR_INPUTS][:1]
        inputs = inputs or [socket for socket in each.inputs if socket.type != "VALUE"]
        for link in (link for socket in inputs for link in socket.links if link.from_node not in seen):
            seen.add(link.from_node)
            waiting.append(link.from_node)
            yield link.from_node


def _pixels(image: Any) -> Array:
    """(height, width, channels), of a smaller copy if the image is large."""
    # A copy would lack what has been painted and not saved.
    if max(image.size) > _WIDEST_IMAGE and not image.is_dirty:
        smaller = image.copy()
        try:
            smaller.scale(*(min(side, _WIDEST_IMAGE) for side in image.size))
            return _pixels(smaller)
        finally:
            bpy.data.images.remove(smaller)
    pixels = np.empty((image.size[1], image.size[0], image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    return pixels
