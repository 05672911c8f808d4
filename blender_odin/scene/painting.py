"""An image, UVs and materials of their own for the rebuilt faces of a textured scan.

The scan's atlas has no room for them, and is the user's. So they get copies of the materials around them,
which show a new image in its place.
"""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, Material

from ..arrays import Array
from ..work import Work, in_batches
from .charts import area_vectors, chart_ways, covered, pack, seen_from
from .colours import Texture, srgb_from_linear, texture_in
from .drafts import draft
from .filling import fill_holes
from .materials import images_in, mark_as_made, settings_checksum
from .patchwork import Patchwork
from .snapshot import Snapshot
from .swatches import ALIKE, Cloth, Swatch

_TEXEL_M, _WIDEST = 0.0012, 1024
"""A person's atlas of 2,048 has about such texels. At this width, a fifth of a person keeps them."""
_GARMENTS, _GARMENT_RANGE, _LEAST_GARMENT_M2 = 4, 0.25, 5e-4
"""Skin, hair, a top and trousers. The range, in sRGB, holds the light and the shade of one."""
_HUE_WEIGHT = 2.5
"""Shade changes lightness and not hue, so hue is what tells a hand from grey trousers."""
_SMOOTHINGS, _RATES = 8, (0.04, 0.8)
"""Rounds over the vertices, and how far each goes toward its neighbours: on the rim, and inside."""
_SHARPNESS = 6
_BATCH = 2000
"""Faces, which take a few hundredths of a second."""
_FLAT = (0.5, 0.5, 1.0)


@dataclass(frozen=True)
class Painted:
    faces: Array
    """Which of the rebuilt ones."""
    uvs: Array
    slots: Array
    materials: list[Material]
    """To follow the piece's own."""


def paint_rebuilt(
    piece: Snapshot, patchwork: Patchwork, donor_corners: Array, metre: float
) -> Work[Painted | None]:
    """`donor_corners` has a corner of the piece for each rebuilt face, whose material that face continues."""
    textures = [_paintable(piece, material) for material in piece.materials]
    if patchwork.colours is None or not any(textures):
        return None
    own, corner_slots = len(patchwork.faces) - len(donor_corners), _corner_slots(piece)
    chosen = np.flatnonzero(np.array(list(map(bool, textures)))[corner_slots[donor_corners]])
    if not len(chosen):
        return None
    slots, (rows, faces) = corner_slots[donor_corners[chosen]], _renumbered(patchwork.faces[own + chosen])
    points = (patchwork.rest[rows] - patchwork.rest[rows].mean(axis=0)).astype(np.float32)
    colours = srgb_from_linear(patchwork.colours[rows]).astype(np.float32)
    areas = np.linalg.norm(area_vectors(points[faces]), axis=1) / metre**2
    garments, garment_of = _garments(colours, np.bincount(faces.ravel(), np.repeat(areas / 3, 3)))
    own_corners, swatches = piece.triangle_corners.take(patchwork.face_source[:own], 0), {}
    for garment in np.unique(garment_of[garment_of < len(garments)]).tolist():
        slot = np.bincount(slots[(garment_of[faces] == garment).any(axis=1)]).argmax()
        mine, texture = np.flatnonzero(corner_slots[own_corners[:, 0]] == slot), textures[slot]
        shown = patchwork.faces.take(mine, 0), own_corners.take(mine, 0), _uvs(piece, texture)
        cloth = Cloth(patchwork.rest, patchwork.colours, *shown, texture, metre)
        if swatch := (
            yield from cloth.swatch(garments[garment], patchwork.rest[rows[garment_of == garment]])
        ):
            swatches[garment] = swatch
    spread = _spread(colours, garment_of, points, faces, patchwork.source[rows] >= 0)
    uvs, pixels = yield from _atlas(points, faces, spread, swatches, _TEXEL_M * metre)

    name, copies, new_slots = f"{piece.name} Rebuilt", {}, np.zeros(len(textures), np.int32)
    image = _new_image(name, pixels)
    # Photogrammetry has a material for each page of its atlas, and one copy serves them all.
    for slot in np.flatnonzero(np.bincount(slots)):
        material, texture = piece.materials[slot], textures[slot]
        if (look := settings_checksum(material)) not in copies:
            spots = _uvs(piece, texture)[donor_corners[chosen[slots == slot]]]
            copies[look] = _copy_showing(material, texture, image, spots, name)
        new_slots[slot] = len(textures) + list(copies).index(look)
    return Painted(chosen, uvs, new_slots[slots], list(copies.values()))


def _paintable(piece: Snapshot, material: Any) -> Texture | None:
    """A copy of the material could not show another image for one in a group, and tiles cannot be read."""
    uv_maps = [layer.name for layer in piece.layers if layer.is_uv_map]
    texture = texture_in(material, uv_maps, piece.active.render_uv)
    if texture is None or texture.image.source == "TILED":
        return None
    groups = (getattr(node, "node_tree", None) for node in material.node_tree.nodes)
    return None if any(image for group in groups for image in images_in(group)) else texture


def _uvs(piece: Snapshot, texture: Texture) -> Array:
    return next(layer.values for layer in piece.layers if layer.name == texture.uv_map)


def _corner_slots(piece: Snapshot) -> Array:
    slots = next((layer.values[:, 0] for layer in piece.layers if layer.name == "material_index"), None)
    if slots is None:
        return np.zeros(len(piece.polygons.vertices), np.int16)
    return np.repeat(slots.clip(0, len(piece.materials) - 1).astype(np.int16), piece.polygons.sizes)


def _renumbered(faces: Array) -> tuple[Array, Array]:
    rows, numbers = np.unique(faces, return_inverse=True)
    return rows, numbers.reshape(faces.shape)


def _garments(colours: Array, areas_m2: Array) -> tuple[Array, Array]:
    """The commonest colours, and the nearest of them for each vertex: one past the last if none is near."""
    cells, left, found = (colours / ALIKE).astype(int) @ (1, 16, 256), areas_m2.copy(), []
    for _ in range(_GARMENTS):
        commonest = colours[np.bincount(cells, left)[cells].argmax()]
        members = _unlikeness(colours, commonest) < _GARMENT_RANGE
        if left[members].sum() < _LEAST_GARMENT_M2:
            break
        found.append(np.average(colours[members], 0, left[members]))
        left[members] = 0
    gaps = [_unlikeness(colours, each) for each in found]
    return np.array(found), np.argmin([*gaps, np.full(len(colours), _GARMENT_RANGE)], axis=0)


def _unlikeness(colours: Array, model: Array) -> Array:
    steps = colours - model
    greys = steps.mean(axis=1, keepdims=True)
    return np.linalg.norm(greys + _HUE_WEIGHT * (steps - greys), axis=1)


def _spread(colours: Array, garment_of: Array, points: Array, faces: Array, at_rim: Array) -> Array:
    """(vertices, garments, 4): how much of each garment is near, after its colour times that.

    Each colour is one texel of the scan, so a pattern speckles them, and a hem follows the mesh's zigzag.
    """
    starts, ends = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    starts, ends = np.concatenate([starts, ends]), np.concatenate([ends, starts])
    order = np.argsort(starts)
    starts, ends, firsts = starts[order], ends[order], np.searchsorted(starts[order], np.arange(len(points)))
    nearness = 1 / np.linalg.norm(points[starts] - points[ends], axis=1, keepdims=True).clip(1e-12)
    nearness /= np.add.reduceat(nearness, firsts)[starts]
    values = np.zeros((len(points), garment_of.max() + 1, 4), np.float32)
    values[np.arange(len(points)), garment_of] = np.column_stack([colours, np.ones(len(colours))])
    rates, flat = np.where(at_rim, *_RATES)[:, None], values.reshape(len(points), -1)
    for _ in range(_SMOOTHINGS):
        flat += rates * (np.add.reduceat(nearness * flat.take(ends, 0), firsts) - flat)
    return values


def _atlas(
    points: Array, faces: Array, spread: Array, swatches: dict[int, Swatch], texel: float
) -> Work[tuple[Array, Array]]:
    """The corners' UVs, and the image in sRGB."""
    ways = chart_ways(points, faces)
    flat = seen_from(ways, points[faces])
    corners, size = pack(faces, ways, flat, texel, _WIDEST)
    pixels, known = np.zeros((size, size, 3), np.float32), np.zeros((size, size), bool)

    def paint(batch: slice) -> None:
        texels = covered(corners[batch], size, margin=1)
        near = texels.blend(spread[faces[batch]].reshape(-1, 3, spread[0].size)).reshape(
            -1, *spread.shape[1:]
        )
        # The garment that has most wins nearly all, so that its edge is a sharp line.
        gains = near[..., 3] ** (_SHARPNESS - 1)
        gains /= np.einsum("ng,ng->n", gains, near[..., 3])[:, None]
        colours, places = np.einsum("ng,ngc->nc", gains, near[..., :3]), texels.blend(flat[batch])
        for garment, swatch in swatches.items():
            colours += (gains[:, garment] * near[:, garment, 3])[:, None] * swatch.at(places, colours)
        pixels[texels.rows, texels.columns], known[texels.rows, texels.columns] = colours, True

    yield from in_batches("Painting what was rebuilt", len(faces), _BATCH, paint)
    return corners / size, fill_holes(pixels, known)


def _new_image(name: str, pixels: Array, is_data: bool = False) -> Image:
    image: Any = draft(bpy.data.images.new(name, *pixels.shape[1::-1], is_data=is_data))
    image.pixels.foreach_set(np.dstack([pixels, np.ones(pixels.shape[:2], np.float32)])[..., :4].ravel())
    image.filepath_raw = f"//{bpy.path.clean_name(image.name)}.png"
    image.pack()
    return image


def _copy_showing(original: Material, texture: Texture, image: Image, spots: Array, name: str) -> Material:
    """Its other maps are even, at what they hold around the patches."""
    material: Any = draft(original.copy())
    material.name = name
    for node in (node for node in material.node_tree.nodes if node.type == "TEX_IMAGE" and node.image):
        for link in node.inputs["Vector"].links:
            material.node_tree.links.remove(link)
        if node.image == texture.image:
            node.image = image
        elif all(node.image.size):
            is_normal = any(link.to_node.type == "NORMAL_MAP" for link in node.outputs["Color"].links)
            value = (
                _FLAT
                if is_normal
                else np.median(Texture(node.image, "", texture.mapping).values_at(spots), 0)
            )
            even = np.full((4, 4, len(value)), value, np.float32)
            node.image = _new_image(f"{name} {node.image.name}", even, node.image.colorspace_settings.is_data)
    mark_as_made(material)
    return material
