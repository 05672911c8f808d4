"""Make Game Character's second half, which the second Blender runs."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..arrays import Array, read
from ..rig.skin import Skin
from ..scene.editing import link, select_only
from ..scene.meshes import mesh_in
from ..work import Progress, Work
from .atlas import FOOT, part_of_joint, unwrap
from .lightening import decimate, lighten
from .rays import bake_maps, prepare_sources

INFLUENCES = 4
REACH_M, REACH_TRIANGLES = 0.008, 12_000
"""How far from a mesh of this many triangles the scan is looked for. The gap falls as their number grows."""


def shift_attribute(key: int) -> str:
    """A shape key travels as a vector on each vertex, which the decimator blends."""
    return f"odin_shift{key}"


def level_path(folder: Path, level: int) -> Path:
    return folder / f"level{level}.npz"


def make_game_mesh(
    context: Context,
    folder: Path,
    triangles: int,
    size: int,
    levels: int,
    joints: dict[str, list[float]],
    bones: dict[str, str],
    keys: int,
) -> Work[None]:
    """The scene holds the rigged scan at rest, in metres. `bones` gives each bone's joint, if it is one."""
    sources, places = list(context.scene.objects), {name: np.array(place) for name, place in joints.items()}
    prepare_sources(sources)
    yield Progress("Removing triangles", 0.05)
    light = _joined(context, sources, keys)
    lighten(context, light, triangles, places)
    mesh_in(light).shade_smooth()
    yield Progress("Unwrapping", 0.2)
    parts = np.eye(FOOT + 1)[[part_of_joint(joint) for joint in bones.values()]]
    unwrap(context, light, _weights(light, list(bones)) @ parts, size)
    reach = REACH_M * max(1, REACH_TRIANGLES / triangles) ** 0.7
    yield from bake_maps(context, folder, light, sources, size, reach)
    for level in range(levels + 1):
        if level:
            decimate(context, light, len(mesh_in(light).polygons) // 2, places)
        _save_level(level_path(folder, level), light, list(bones), keys)


def _joined(context: Context, sources: list[Object], keys: int) -> Object:
    """One copy of all, with nothing on it but its weights and shifts."""
    copies = [link(context.scene, "Light", _bare(mesh_in(source), keys), Matrix()) for source in sources]
    context.view_layer.update()
    select_only(context, copies)
    if len(copies) > 1:
        bpy.ops.object.join()
    return copies[0]


def _bare(source: Mesh, keys: int) -> Mesh:
    mesh: Any = source.copy()
    mesh.materials.clear()
    kept = {shift_attribute(key) for key in range(keys)}
    for name in [each.name for each in mesh.attributes if not (each.is_required or each.is_internal)]:
        if name not in kept:
            mesh.attributes.remove(mesh.attributes[name])
    if mesh.has_custom_normals:
        with bpy.context.temp_override(mesh=mesh):
            bpy.ops.mesh.customdata_custom_splitnormals_clear()
    return mesh


def _weights(target: Any, bones: list[str]) -> Array:
    """(vertices, bones)."""
    columns = {group.index: bones.index(group.name) for group in target.vertex_groups if group.name in bones}
    weights = np.zeros((len(target.data.vertices), len(bones)))
    for vertex in target.data.vertices:
        for share in vertex.groups:
            if share.group in columns:
                weights[vertex.index, columns[share.group]] = share.weight
    return weights


def _save_level(path: Path, target: Any, bones: list[str], keys: int) -> None:
    mesh, weights = target.data, _weights(target, bones)
    weights[weights.sum(axis=1) == 0, 0] = 1
    joints = np.argsort(-weights, axis=1)[:, :INFLUENCES]
    strongest = np.take_along_axis(weights, joints, axis=1)
    skin = Skin(joints, strongest / strongest.sum(axis=1, keepdims=True)).rounded()
    np.savez(
        path,
        points=read(mesh.vertices, "co", 3),
        faces=read(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3),
        uvs=read(mesh.uv_layers[0].uv, "vector", 2),
        joints=skin.joints,
        weights=skin.weights,
        shifts=np.array(
            [read(mesh.attributes[shift_attribute(key)].data, "vector", 3) for key in range(keys)]
        ),
    )
