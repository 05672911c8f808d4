"""Make Game Character's ends: the rigged scan goes to the second Blender, and light meshes return."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Arrays, read, transform, write
from ..background.client import in_background
from ..background.scenes import send_scene
from ..engine.folders import new_job_folder
from ..errors import UserError
from ..rig.blending import pose
from ..rig.correctives import is_correction
from ..rig.members import ROLE, attach, members, place_in_rig
from ..rig.scale import units_per_metre
from ..rig.skin import Skin
from ..scene.drafts import draft, draft_object
from ..scene.editing import link, reveal, scratch_scene, select_only, set_mode, show, temporary_data
from ..scene.meshes import new_mesh
from ..scene.source import Reference
from ..scene.splats import has_splats
from ..work import Work
from .cloud_surface import Engine, surface_of
from .clouds import Scanned, read_cloud
from .detail import add_shifts, read_skin
from .game_mesh import RIG, SPLATS, SURFACE, level_path, make_game_mesh
from .game_rig import GameRig
from .levels import FINEST, LEVEL
from .maps import material_with_maps, read_maps
from .rest_mesh import RestMesh, correction_keys, is_cloud, own_keys, rest_mesh


@dataclass(frozen=True)
class GameOptions:
    triangles: int
    resolution: int
    levels: int


def rigged_scan(context: Context, rig: Object) -> list[Object]:
    """All its pieces, or else the edited copy that is active."""
    if context.active_object.get(ROLE) == "edited":
        return [context.active_object]
    if pieces := members(rig, "scan"):
        return pieces
    raise UserError(f'"{rig.name}" has no rigged scan. Press Rig Scan first.')


def make_game_character(
    context: Context, rig: Object, scan: list[Object], options: GameOptions, engine: Engine
) -> Work[None]:
    """Add it to the rig, in the place of the meshes that were shown."""
    scan = [piece for piece in scan if not is_cloud(piece)] or scan
    references, scale = [Reference.to(each) for each in (rig, *scan)], units_per_metre(rig)
    skeleton, keys = GameRig.of(rig, 1 / scale), list(_carried_keys(scan))
    skins = []
    for piece in scan if all(is_cloud(each) and has_splats(each.data) for each in scan) else ():
        skins.append((yield from read_skin(piece, skeleton.bones.tolist())))
    with new_job_folder() as name:
        folder = Path(name)
        np.savez(folder / RIG, **asdict(skeleton))
        with temporary_data(), scratch_scene(context) as scene:
            pieces = [_at_rest(context, piece, 1 / scale, keys) for piece in scan]
            if from_cloud := is_cloud(scan[0]):
                scanned = _as_scanned(pieces, Skin.joined(skins), skeleton) if skins else None
                reading = read_cloud([(rest.mesh, np.array(matrix)) for rest, matrix in pieces], scanned)
            for rest, matrix in [] if from_cloud else pieces:
                rest.mesh.transform(matrix)
                if matrix.is_negative:
                    rest.mesh.flip_normals()
                add_shifts(rest.mesh, [rest.shifts[key] for key in keys])
                link(scene, "Scan", rest.mesh, Matrix())
            send_scene(scene, folder)
        if from_cloud:
            shifts = [np.vstack([rest.shifts[key] for rest, _ in pieces]) for key in keys]
            cloud = yield from reading
            if cloud.splats:
                np.savez(folder / SPLATS, **vars(cloud.splats))
            surface = yield from surface_of(engine, rig, skeleton, cloud, shifts)
            np.savez(folder / SURFACE, **surface)
        yield from in_background(
            make_game_mesh,
            folder,
            triangles=options.triangles,
            size=options.resolution,
            levels=options.levels,
            keys=keys,
        )
        levels = [dict(np.load(level_path(folder, level))) for level in range(options.levels + 1)]
        maps = read_maps(folder)
    rig, *scan = (reference.find(context) for reference in references)
    originals = [key for name, key in _carried_keys(scan).items() if name in keys]
    drafts = []
    for level in levels:
        moves = dict(zip(keys, scale * level["shifts"], strict=True))
        drafts.append((yield from _draft_level(level, scale, skeleton.bones.tolist(), moves, originals)))
    _add_levels(context, rig, drafts, maps)


def _carried_keys(scan: list[Object]) -> dict[str, Any]:
    return {key.name: key for piece in scan for key in (*correction_keys(piece), *own_keys(piece))}


def _at_rest(context: Context, piece: Object, to_metres: float, keys: list[str]) -> tuple[RestMesh, Matrix]:
    """With its matrix into the armature's space in metres. There is a shift for each key, in that space."""
    rest = rest_mesh(context, piece, list(_carried_keys([piece]).values()))
    matrix = Matrix.Scale(to_metres, 4) @ place_in_rig(piece)
    still, linear = np.zeros((len(rest.mesh.vertices), 3), np.float32), np.array(matrix, np.float32)[:3, :3]
    return RestMesh(rest.mesh, {key: rest.shifts.get(key, still) @ linear.T for key in keys}), matrix


def _as_scanned(pieces: list[tuple[RestMesh, Matrix]], skin: Skin, skeleton: GameRig) -> Scanned:
    corrected = [
        transform(np.array(matrix), read(rest.mesh.vertices, "co", 3))
        + sum(shift for key, shift in rest.shifts.items() if is_correction(key))
        for rest, matrix in pieces
    ]
    moves = skin.blend(skeleton.scanned_from_rest)
    return Scanned(pose(moves, np.vstack(corrected)), moves[..., :3])


def _draft_level(
    level: Arrays, scale: float, bones: list[str], shifts: Arrays, keys: list[Any]
) -> Work[Object]:
    mesh = draft(new_mesh("Game", scale * level["points"], level["faces"]))
    write(mesh.uv_layers.new(name="UVMap").uv, "vector", level["uvs"])
    target = draft_object("Game", mesh)
    yield from Skin(level["joints"], level["weights"]).write(target, bones)
    RestMesh(mesh, shifts).add_keys_to(target, keys)
    for key in keys:
        _copy_driver(key, mesh.shape_keys)
    return target


def _copy_driver(original: Any, keys: Any) -> None:
    animation = original.id_data.animation_data
    if driver := animation and animation.drivers.find(original.path_from_id("value")):
        keys.animation_data_create().drivers.from_existing(src_driver=driver)


def hide_meshes(context: Context, rig: Object) -> None:
    """ODin's, which would show through the one that takes their place."""
    for each in rig.children:
        if each.get(ROLE) and each.name in context.view_layer.objects:
            show(each, False)


def _add_levels(context: Context, rig: Object, drafts: list[Object], maps: dict[str, bytes]) -> None:
    set_mode(context, "OBJECT")
    hide_meshes(context, rig)
    finest: Any = drafts[0]
    finest.name = f"{rig.name.removesuffix(' Rig')} Game"
    material = material_with_maps(finest.name, maps)
    for level, target in enumerate(drafts):
        if level:
            target.name, target[FINEST], target[LEVEL] = f"{finest.name} LOD{level}", finest, level
        target.data.name, target.active_material = target.name, material
        attach(reveal(context, target, beside=rig), rig, "game")
        show(target, not level)
    select_only(context, [finest])
