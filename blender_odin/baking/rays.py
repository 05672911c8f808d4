"""The bake itself, which the second Blender runs: maps of detailed meshes' look on a light mesh's UVs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils.bvhtree import BVHTree

from ..arrays import Array, read, write
from ..errors import UserError
from ..scene.editing import link
from ..scene.filling import fill_holes
from ..scene.materials import new_material
from ..scene.meshes import mesh_in, move_points
from ..work import Progress, Work
from .channels import COLOUR, METALLIC, NORMAL, ROUGHNESS, constant, has_maps, replace_shaders
from .maps import map_path
from .shaders import MATTE, image_nodes, is_missing, show_colour_layer, used_nodes

MARGIN_TEXELS = 6
"""How far islands are extended. Beyond that, the mean of what is near is enough for the smaller mipmaps."""
LEAST_STRAIN = 0.08
"""A triangle whose sides change by less between two poses has the same normals in both."""
TEXELS_PER_TRIANGLE, LEAST_HALVED = 3, 1024
"""With so many, what is blended between vertices is baked at half the width, unless the map is small."""
WIDEST_RETOUCHED = 2048
"""Its texels are under a millimetre, and finer than splats."""
FLAT = np.array([0.5, 0.5, 1], np.float32)


def prepare_sources(sources: list[Object]) -> None:
    """Give every face a material that shows its colour, or refuse."""
    for mesh in map(mesh_in, sources):
        for node in image_nodes(mesh.materials):
            if is_missing(node.image):
                name = Path(node.image.filepath).name or node.image.name
                raise UserError(
                    f'The image "{name}" is missing or cannot be read. '
                    "Use File > External Data > Find Missing Files, or take it out of the material."
                )
        show_colour_layer(mesh)
        if not mesh.materials:
            mesh.materials.append(None)
        for slot, material in enumerate(mesh.materials):
            if not used_nodes(material):
                mesh.materials[slot], shader = new_material("Plain")
                shader.inputs["Roughness"].default_value = MATTE
                if material:
                    shader.inputs["Base Color"].default_value = material.diffuse_color
        # Most scan formats hold no normals, and Blender then shows each triangle.
        if mesh.normals_domain == "FACE":
            mesh.shade_smooth()


def bake_maps(
    context: Context,
    folder: Path,
    target: Object,
    sources: list[Object],
    size: int,
    reach: float,
    second_pose: Callable[[], AbstractContextManager[None]] | None = None,
    retouch: Callable[[Array], Work[Array]] | None = None,
    flat: bool = False,
) -> Work[None]:
    """Write a PNG file for each channel. `reach` is how far to either side the sources are looked for.

    `retouch` gets the colours, and `flat` says that the sources have the target's own shape.
    """
    materials = {material for source in sources for material in mesh_in(source).materials}
    _set_up_cycles(context.scene, materials)
    triangles = sum(len(mesh.loops) - 2 * len(mesh.polygons) for mesh in map(mesh_in, sources))
    is_coarse = flat or (size // 2) ** 2 >= TEXELS_PER_TRIANGLE * triangles

    def cast(channel: str, only: Array | None = None) -> tuple[Array, Array]:
        # Rays cost by the texel, and a quarter of them find all that vertices alone can hold.
        halved = is_coarse and size >= LEAST_HALVED and not has_maps(materials, channel)
        canvas = _give_canvas(mesh_in(target), channel, size // 2 if halved else size, only)
        _cast_rays(context, target, sources, channel, reach, MARGIN_TEXELS if only is None else 0)
        pixels = _pixels(canvas)
        return pixels[..., :3], pixels[..., 3] > 0.5

    yield Progress("Baking normals", 0.4)
    normals = np.tile(FLAT, (size, size, 1)) if flat else _found_normals(*cast(NORMAL))
    if second_pose:
        sides = _sides(mesh_in(target))
        with second_pose():
            strained = (np.abs(_sides(mesh_in(target)) - sides) > LEAST_STRAIN * sides).any(axis=1)
            if strained.any():
                others, known = cast(NORMAL, only=strained)
                normals[known] = _flatter(normals[known], _found_normals(others[known], known[known]))
    _save(folder, NORMAL, normals, size)
    glows = replace_shaders(materials)
    for step, channel in enumerate((COLOUR, ROUGHNESS, METALLIC)):
        yield Progress(f"Baking {channel.lower()}", 0.6 + 0.1 * step)
        if (value := constant(glows, channel)) is None:
            for glow in glows:
                glow.show(channel)
            texels = fill_holes(*cast(channel))
            if retouch and channel == COLOUR:
                texels = yield from retouch(
                    _pixels(_image_of(channel, texels, min(size, WIDEST_RETOUCHED)))[..., :3]
                )
            _save(folder, channel, texels, size)
        elif value or channel == ROUGHNESS:
            _save(folder, channel, np.full((size, size, 3), value, np.float32), size)


def _set_up_cycles(scene: Any, materials: set[Any]) -> None:
    """To shade each texel once, and to prepare for no lighting."""
    scene.render.engine, settings = "CYCLES", scene.cycles
    settings.samples, settings.max_bounces = 1, 0
    settings.use_denoising = settings.use_adaptive_sampling = settings.use_light_tree = False
    settings.use_auto_tile = False
    for material in materials:
        material.cycles.emission_sampling = "NONE"


def _sides(mesh: Mesh) -> Array:
    corners = read(mesh.vertices, "co", 3)[read(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3)]
    return np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)


def _found_normals(normals: Array, known: Array) -> Array:
    """A ray that met the back of a surface has found another part."""
    return np.where((known & (normals[..., 2] > 0.5))[..., None], normals, FLAT)


def _flatter(first: Array, second: Array) -> Array:
    """Real detail is alike in two poses. A fold that one of them has squeezed into a joint is not."""
    tilts = [each[..., :2] - 0.5 for each in (first, second)]
    sizes = [tilt[..., :1] ** 2 + tilt[..., 1:] ** 2 + 1e-5 for tilt in tilts]
    tilt = (tilts[0] * sizes[1] + tilts[1] * sizes[0]) / (sizes[0] + sizes[1])
    return 0.5 + np.column_stack([tilt, np.sqrt((0.25 - tilt[..., 0] ** 2 - tilt[..., 1] ** 2).clip(0))])


def _cage_around(mesh: Any, reach: float) -> Mesh:
    """Where rays start: outside hair and clothes, but at most halfway to the next finger or thigh."""
    points, normals = read(mesh.vertices, "co", 3), read(mesh.vertex_normals, "vector", 3)
    tree: Any = BVHTree.FromPolygons(points.tolist(), [polygon.vertices for polygon in mesh.polygons])
    starts = points + 0.01 * reach * normals
    hits = [
        tree.ray_cast(start, normal)[3]
        for start, normal in zip(starts.tolist(), normals.tolist(), strict=True)
    ]
    heights = np.array([reach if hit is None else min(reach, hit / 2) for hit in hits])
    cage = mesh.copy()
    move_points(cage, starts + heights[:, None] * normals)
    return cage


def _new_image(channel: str, size: int, alpha: bool) -> Any:
    return bpy.data.images.new(channel, size, size, alpha=alpha, is_data=channel != COLOUR)


def _give_canvas(mesh: Mesh, channel: str, size: int, only: Array | None) -> Any:
    """A clear image to bake into. The faces that are not among `only` get one too small to cost any rays."""
    canvases = [_new_image(channel, width, alpha=True) for width in (size, 2)]
    mesh.materials.clear()
    for canvas in canvases[: 1 if only is None else 2]:
        material, shader = new_material("Canvas")
        nodes = shader.id_data.nodes
        nodes.active = nodes.new("ShaderNodeTexImage")
        nodes.active.image, nodes.active.select, canvas.generated_color = canvas, True, (0, 0, 0, 0)
        mesh.materials.append(material)
    write(mesh.polygons, "material_index", np.zeros(len(mesh.polygons)) if only is None else ~only, np.int32)
    return canvases[0]


def _cast_rays(
    context: Context, target: Object, sources: list[Object], channel: str, reach: float, margin: int
) -> None:
    cage = link(context.scene, "Cage", _cage_around(target.data, reach), target.matrix_world)
    with context.temp_override(active_object=target, object=target, selected_objects=[target, *sources]):
        bpy.ops.object.bake(
            type="NORMAL" if channel == NORMAL else "EMIT",
            use_selected_to_active=True,
            use_cage=True,
            cage_object=cage.name,
            max_ray_distance=2 * reach,
            margin=margin,
            margin_type="EXTEND",
            use_clear=False,
            target="IMAGE_TEXTURES",
        )


def _pixels(image: Any) -> Array:
    pixels = np.empty((*image.size, 4), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    return pixels


def _image_of(channel: str, texels: Array, size: int) -> Any:
    image = _new_image(channel, len(texels), alpha=False)
    image.pixels.foreach_set(np.dstack([texels, np.ones(texels.shape[:2], np.float32)]).ravel())
    if size != len(texels):
        image.scale(size, size)
    return image


def _save(folder: Path, channel: str, texels: Array, size: int) -> None:
    _image_of(channel, texels, size).save(filepath=str(map_path(folder, channel)))
