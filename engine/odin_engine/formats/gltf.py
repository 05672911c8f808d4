"""glTF and GLB: every mesh of the scene, where the scene puts it, in its base colour."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from jaxtyping import Float

from odin_engine.errors import OdinError
from odin_engine.formats.colours import linear_from_srgb, srgb_from_linear
from odin_engine.formats.gltf_data import GltfData, Json
from odin_engine.formats.parts import check_count
from odin_engine.formats.polygons import Triangles, fan_triangles
from odin_engine.formats.textures import Image, read_image, with_texture
from odin_engine.scan import Scan, Texture

Transform = Float[np.ndarray, "4 4"]

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6
"""Of a primitive's modes, all but the lines."""


def read_gltf(path: Path) -> Scan:
    data = GltfData(path)
    description = data.description
    if any(name.endswith("meshopt_compression") for name in data.required_extensions):
        raise OdinError("The glTF file's meshes are compressed with meshopt. Export it plain, or with Draco.")
    placed = list(_placed_primitives(description))
    check_count(sum(description["accessors"][each["attributes"]["POSITION"]]["count"] for each, _ in placed))
    image_of = cache(partial(_image, data))
    return _joined([_piece(data, primitive, transform, image_of) for primitive, transform in placed])


def _placed_primitives(description: Json) -> Iterator[tuple[Json, Transform]]:
    roots = description.get("scenes", [{}])[description.get("scene", 0)].get("nodes", ())
    waiting, visited = [(root, np.eye(4)) for root in roots], set()
    while waiting:
        number, world_from_parent = waiting.pop()
        if number in visited:
            raise ValueError("a node has two parents")
        visited.add(number)
        node = description["nodes"][number]
        world_from_node = world_from_parent @ _parent_from_node(node)
        waiting += [(child, world_from_node) for child in node.get("children", ())]
        for primitive in description["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            if primitive.get("mode", TRIANGLES) in (POINTS, TRIANGLES, STRIP, FAN):
                yield primitive, world_from_node


def _parent_from_node(node: Json) -> Transform:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    # Imported late, because it takes longer than reading most files of any other kind.
    from scipy.spatial.transform import Rotation

    transform = np.eye(4)
    transform[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix() * node.get(
        "scale", 1
    )
    transform[:3, 3] = node.get("translation", 0)
    return transform


def _piece(
    data: GltfData, primitive: Json, world_from_mesh: Transform, image_of: Callable[[int], Image | None]
) -> Scan:
    """The base colour is the product of a factor, the vertex colours and a texture."""
    material = data.description["materials"][primitive["material"]] if "material" in primitive else {}
    base = material.get("pbrMetallicRoughness", {})
    link = base.get("baseColorTexture", {})
    placement = link.get("extensions", {}).get("KHR_texture_transform", {})
    uv_name = f"TEXCOORD_{(link | placement).get('texCoord', 0)}"
    arrays = data.arrays(primitive, ["POSITION", "indices", "COLOR_0", uv_name])

    points = arrays["POSITION"].astype(np.float64) @ world_from_mesh[:3, :3].T + world_from_mesh[:3, 3]
    faces = _triangles(
        arrays.get("indices", np.arange(len(points))).ravel(), primitive.get("mode", TRIANGLES)
    )
    piece = Scan(points, faces[:, ::-1] if np.linalg.det(world_from_mesh) < 0 else faces)
    tints = (
        arrays.get("COLOR_0", np.ones_like(points))[:, :3] * base.get("baseColorFactor", [1] * 3)[:3]
    ).clip(0, 1)
    image = image_of(link["index"]) if link and uv_name in arrays and len(faces) else None
    if image is None:
        is_coloured = "COLOR_0" in arrays or ("baseColorFactor" in base and not link)
        return replace(piece, colours=srgb_from_linear(tints) if is_coloured else None)
    uvs = _placed_uvs(arrays[uv_name], placement)[piece.faces]
    if (tints == tints[0]).all():
        return with_texture(piece, Texture((_tinted(image, tints[0]),), np.zeros(len(faces), int), uvs))
    # No image can stand for a tint that differs from vertex to vertex.
    colours = np.asarray(with_texture(piece, Texture((image,), np.zeros(len(faces), int), uvs)).colours)
    return replace(piece, colours=srgb_from_linear(linear_from_srgb(colours) * tints))


def _triangles(corners: np.ndarray, mode: int) -> Triangles:
    if mode == STRIP:
        first = np.arange(len(corners) - 2)
        corners = corners[np.stack([first, first + 1 + first % 2, first + 2 - first % 2], 1)]
    polygons = corners[None] if mode == FAN else corners[: 0 if mode == POINTS else None].reshape(-1, 3)
    return fan_triangles(polygons)


def _placed_uvs(uvs: np.ndarray, placement: Json) -> Float[np.ndarray, "points 2"]:
    """glTF counts from the image's upper left corner."""
    cosine, sine = np.cos(placement.get("rotation", 0)), np.sin(placement.get("rotation", 0))
    uvs = (uvs * placement.get("scale", 1.0)) @ [[cosine, -sine], [sine, cosine]] + placement.get("offset", 0)
    return (uvs * (1, -1) + (0, 1)).astype(np.float32)


def _image(data: GltfData, texture_number: int) -> Image | None:
    texture = data.description["textures"][texture_number]
    # WebP and AVIF are named by extensions, with or without a fallback.
    numbers = [
        each["source"] for each in (texture, *texture.get("extensions", {}).values()) if "source" in each
    ]
    if not numbers:
        return None
    image = data.description["images"][numbers[0]]
    source = data.linked(image["uri"]) if "uri" in image else bytes(data.view(image["bufferView"]))
    return read_image(source, data.path)


def _tinted(image: Image, tint: Float[np.ndarray, " 3"]) -> Image:
    if (tint == 1).all():
        return image
    levels = 255 * srgb_from_linear(linear_from_srgb(np.arange(256)[:, None] / 255) * tint)
    return levels.round().astype(np.uint8)[image, np.arange(3)]


def _joined(pieces: list[Scan]) -> Scan:
    """Beside a piece that has colours, one with none is white, as glTF draws it."""
    if len(pieces) < 2:
        return pieces[0] if pieces else Scan(np.empty((0, 3)))
    starts = np.cumsum([0, *(len(piece.points) for piece in pieces[:-1])])
    faces = np.concatenate([piece.faces + start for piece, start in zip(pieces, starts, strict=True)])
    colours = [np.ones_like(piece.points) if piece.colours is None else piece.colours for piece in pieces]
    is_coloured = any(piece.colours is not None for piece in pieces)
    points = np.concatenate([piece.points for piece in pieces])
    return Scan(points, faces, np.concatenate(colours) if is_coloured else None, _joined_texture(pieces))


def _joined_texture(pieces: list[Scan]) -> Texture | None:
    images = {id(piece.texture.images[0]): piece.texture.images[0] for piece in pieces if piece.texture}
    if not images:
        return None
    numbers = [list(images).index(id(piece.texture.images[0])) if piece.texture else -1 for piece in pieces]
    uvs = [
        piece.texture.uvs if piece.texture else np.zeros((len(piece.faces), 3, 2), np.float32)
        for piece in pieces
    ]
    return Texture(tuple(images.values()), np.repeat(numbers, list(map(len, uvs))), np.concatenate(uvs))
