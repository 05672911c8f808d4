"""Make Game Character's second half, which the second Blender runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..arrays import Array, Arrays, read
from ..rig.correctives import is_correction
from ..rig.skin import Skin
from ..scene.colours import linear_from_srgb
from ..scene.editing import link
from ..scene.meshes import add_colours, mesh_in, move_points, new_mesh
from ..work import Progress, Work
from .atlas import FOOT, part_of_joint, unwrap
from .detail import Detail
from .game_rig import GameRig
from .lightening import decimate, lighten
from .rays import bake_maps, prepare_sources
from .splat_texels import draw_splats
from .splat_views import Gaussians

RIG, SURFACE, SPLATS = "rig.npz", "surface.npz", "splats.npz"
SPLAT_REACH_M = 0.025
"""The splats that make a surface's colour lie in a layer about this deep."""
REACH_M, REACH_TRIANGLES = 0.008, 12_000
"""How far from a mesh of this many triangles the scan is looked for. The gap falls as their number grows."""


def level_path(folder: Path, level: int) -> Path:
    return folder / f"level{level}.npz"


def make_game_mesh(
    context: Context, folder: Path, triangles: int, size: int, levels: int, keys: list[str]
) -> Work[None]:
    """The scene holds the rigged scan at rest, in metres. For a cloud it is empty, and there is a SURFACE."""
    rig = GameRig(**np.load(folder / RIG))
    places = dict(zip(rig.joints, rig.heads, strict=True))
    from_cloud, sources = (folder / SURFACE).exists(), list(context.scene.objects)
    if from_cloud:
        sources, detail = _add_surface(context, dict(np.load(folder / SURFACE)))
    else:
        detail = Detail.of(sources, rig.bones.tolist(), len(keys))
    prepare_sources(sources)
    yield Progress("Removing triangles", 0.05)
    light = link(context.scene, "Light", new_mesh("Light", detail.points, detail.triangles), Matrix())
    lighten(context, light, triangles, places)
    mesh_in(light).shade_smooth()
    yield Progress("Unwrapping", 0.2)
    skin, shifts = detail.under(mesh_in(light))
    parts = np.eye(FOOT + 1)[[part_of_joint(joint) for joint in rig.joints]]
    unwrap(context, light, np.einsum("nk,nkp->np", skin.weights, parts[skin.joints]), size)

    @contextmanager
    def as_scanned() -> Iterator[None]:
        rest, corrections = (
            read(mesh_in(light).vertices, "co", 3),
            np.flatnonzero(list(map(is_correction, keys))),
        )
        _reshape([light], skin.pose(rest + shifts[corrections].sum(axis=0), rig.scanned_from_rest))
        corrected = detail.points + detail.shifts[corrections].sum(axis=0)
        _reshape(sources, detail.skin.pose(corrected, rig.scanned_from_rest))
        yield
        _reshape([light], rest)
        _reshape(sources, detail.points)

    reach = REACH_M * max(1, REACH_TRIANGLES / triangles) ** 0.7
    # A cloud's surface was made at rest.
    second_pose, retouch = None if from_cloud else as_scanned, None
    if (folder / SPLATS).exists():
        retouch = partial(
            draw_splats, mesh_in(light), 1, Gaussians(**np.load(folder / SPLATS)), SPLAT_REACH_M
        )
    yield from bake_maps(context, folder, light, sources, size, reach, second_pose, retouch)
    _save_level(level_path(folder, 0), mesh_in(light), skin, shifts)
    for level in range(1, levels + 1):
        decimate(context, light, len(mesh_in(light).polygons) // 2, places)
        _save_level(level_path(folder, level), mesh_in(light), *detail.under(mesh_in(light)))


def _add_surface(context: Context, surface: Arrays) -> tuple[list[Object], Detail]:
    points, faces = surface["points"], surface["faces"]
    mesh = new_mesh("Surface", points, faces)
    if "colours" in surface:
        add_colours(mesh, linear_from_srgb(surface["colours"]))
    skin, shifts = Skin(surface["joints"], surface["weights"]), surface["shifts"].reshape(-1, len(points), 3)
    return [link(context.scene, "Surface", mesh, Matrix())], Detail(points, faces, skin, shifts)


def _reshape(targets: list[Object], points: Array) -> None:
    for mesh in map(mesh_in, targets):
        own, points = np.split(points, [len(mesh.vertices)])
        move_points(mesh, own)
        # Or the next bake would cast its rays at the tree that Blender built for the last.
        mesh.transform(Matrix())


def _save_level(path: Path, mesh: Mesh, skin: Skin, shifts: Array) -> None:
    np.savez(
        path,
        points=read(mesh.vertices, "co", 3),
        faces=read(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3),
        uvs=read(mesh.uv_layers[0].uv, "vector", 2),
        joints=skin.joints,
        weights=skin.weights,
        shifts=shifts,
    )
