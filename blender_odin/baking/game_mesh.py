"""Make Game Character's second half, which the second Blender runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..arrays import Array, Arrays, read, write
from ..rig.correctives import is_correction
from ..rig.skin import Skin, Weights
from ..scene.colours import linear_from_srgb
from ..scene.editing import link, select_only
from ..scene.meshes import add_colours, mesh_in, move_points, new_mesh
from ..work import Progress, Work, complete
from .atlas import FOOT, part_of_joint, unwrap
from .game_rig import GameRig
from .lightening import decimate, lighten
from .rays import bake_maps, prepare_sources

RIG, SURFACE = "rig.npz", "surface.npz"
INFLUENCES = 4
REACH_M, REACH_TRIANGLES = 0.008, 12_000
"""How far from a mesh of this many triangles the scan is looked for. The gap falls as their number grows."""


def add_shifts(mesh: Any, shifts: list[Array]) -> None:
    """A shape key travels as a vector on each vertex, which the decimator blends."""
    for key, moves in enumerate(shifts):
        write(mesh.attributes.new(_shift_attribute(key), "FLOAT_VECTOR", "POINT").data, "vector", moves)


def _shift_attribute(key: int) -> str:
    return f"odin_shift{key}"


def level_path(folder: Path, level: int) -> Path:
    return folder / f"level{level}.npz"


def make_game_mesh(
    context: Context, folder: Path, triangles: int, size: int, levels: int, keys: list[str]
) -> Work[None]:
    """The scene holds the rigged scan at rest, in metres. For a cloud it is empty, and there is a SURFACE."""
    rig = GameRig(**np.load(folder / RIG))
    bones, places = rig.bones.tolist(), dict(zip(rig.joints, rig.heads, strict=True))
    if from_cloud := (folder / SURFACE).exists():
        yield from _add_surface(context, dict(np.load(folder / SURFACE)), bones)
    sources = list(context.scene.objects)
    prepare_sources(sources)
    yield Progress("Removing triangles", 0.05)
    light = _joined(context, sources, len(keys))
    lighten(context, light, triangles, places)
    mesh_in(light).shade_smooth()
    yield Progress("Unwrapping", 0.2)
    parts = np.eye(FOOT + 1)[[part_of_joint(joint) for joint in rig.joints]]
    skin = _skin(light, bones)
    unwrap(context, light, np.einsum("nk,nkp->np", skin.weights, parts[skin.joints]), size)
    reach = REACH_M * max(1, REACH_TRIANGLES / triangles) ** 0.7
    # A cloud's surface was made at rest.
    posed = None if from_cloud else partial(_as_scanned, [light, *sources], rig, keys)
    yield from bake_maps(context, folder, light, sources, size, reach, second_pose=posed)
    for level in range(levels + 1):
        if level:
            decimate(context, light, len(mesh_in(light).polygons) // 2, places)
        _save_level(level_path(folder, level), light, bones, len(keys))


def _add_surface(context: Context, surface: Arrays, bones: list[str]) -> Work[None]:
    mesh = new_mesh("Surface", surface["points"], surface["faces"])
    if "colours" in surface:
        add_colours(mesh, linear_from_srgb(surface["colours"]))
    add_shifts(mesh, list(surface["shifts"]))
    skin = Skin(surface["joints"], surface["weights"]).rounded()
    yield from skin.write(link(context.scene, "Surface", mesh, Matrix()), bones)


@contextmanager
def _as_scanned(targets: list[Object], rig: GameRig, keys: list[str]) -> Iterator[None]:
    rests = [read(mesh_in(target).vertices, "co", 3) for target in targets]
    for target, rest in zip(targets, rests, strict=True):
        mesh = mesh_in(target)
        corrections = sum(_shift(mesh, index) for index, key in enumerate(keys) if is_correction(key))
        _reshape(mesh, _skin(target, rig.bones.tolist()).pose(rest + corrections, rig.scanned_from_rest))
    yield
    for target, rest in zip(targets, rests, strict=True):
        _reshape(mesh_in(target), rest)


def _reshape(mesh: Mesh, points: Array) -> None:
    move_points(mesh, points)
    # Or the next bake would cast its rays at the tree that Blender built for the last.
    mesh.transform(Matrix())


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
    kept = {_shift_attribute(key) for key in range(keys)}
    for name in [each.name for each in mesh.attributes if not (each.is_required or each.is_internal)]:
        if name not in kept:
            mesh.attributes.remove(mesh.attributes[name])
    if mesh.has_custom_normals:
        with bpy.context.temp_override(mesh=mesh):
            bpy.ops.mesh.customdata_custom_splitnormals_clear()
    return mesh


def _shift(mesh: Any, key: int) -> Array:
    return read(mesh.attributes[_shift_attribute(key)].data, "vector", 3)


def _skin(target: Object, bones: list[str]) -> Skin:
    """Each vertex's strongest bones. One that has none goes with the pelvis."""
    found, count = complete(Weights.read(target)), len(mesh_in(target).vertices)
    names = [group.name for group in target.vertex_groups]
    bone_of = np.array([bones.index(name) if name in bones else -1 for name in names], int)
    order = np.lexsort((-found.values, found.points))
    order = order[bone_of[found.groups[order]] >= 0]
    ranks = np.arange(len(order)) - np.searchsorted(found.points[order], found.points[order])
    kept, joints, weights = (
        order[ranks < INFLUENCES],
        np.zeros((count, INFLUENCES), int),
        np.zeros((count, INFLUENCES)),
    )
    slots = found.points[kept], ranks[ranks < INFLUENCES]
    joints[slots], weights[slots] = bone_of[found.groups[kept]], found.values[kept]
    weights[weights.sum(axis=1) == 0, 0] = 1
    return Skin(joints, weights / weights.sum(axis=1, keepdims=True)).rounded()


def _save_level(path: Path, target: Any, bones: list[str], keys: int) -> None:
    mesh, skin = target.data, _skin(target, bones)
    np.savez(
        path,
        points=read(mesh.vertices, "co", 3),
        faces=read(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3),
        uvs=read(mesh.uv_layers[0].uv, "vector", 2),
        joints=skin.joints,
        weights=skin.weights,
        shifts=np.array([_shift(mesh, key) for key in range(keys)]),
    )
