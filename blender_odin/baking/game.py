"""Make Game Character's ends: the rigged scan goes to the second Blender, and light meshes return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Arrays, write
from ..background.client import in_background
from ..background.scenes import send_scene
from ..engine.folders import new_job_folder
from ..errors import UserError
from ..rig.bones import need_joints
from ..rig.members import ROLE, attach, members, place_in_rig
from ..rig.record import armature_of
from ..rig.scale import units_per_metre
from ..rig.skin import Skin
from ..scene.drafts import draft, draft_object
from ..scene.editing import link, reveal, scratch_scene, select_only, set_mode, show, temporary_data
from ..scene.meshes import new_mesh
from ..scene.source import Reference
from ..work import Work
from .game_mesh import level_path, make_game_mesh, shift_attribute
from .levels import FINEST, LEVEL
from .maps import material_with_maps, read_maps
from .rest_mesh import RestMesh, correction_keys, own_keys, rest_mesh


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
    context: Context, rig: Object, scan: list[Object], options: GameOptions
) -> Work[None]:
    """Add it to the rig, in the place of the meshes that were shown."""
    references, scale = [Reference.to(each) for each in (rig, *scan)], units_per_metre(rig)
    names, armature = need_joints(rig), armature_of(rig)
    joint_of = {name: joint for joint, name in names.items()}
    bones = {bone.name: joint_of.get(bone.name, "") for bone in armature.bones if bone.use_deform}
    with new_job_folder() as name:
        folder = Path(name)
        keys = _send_scan(context, scan, 1 / scale, folder)
        yield from in_background(
            make_game_mesh,
            folder,
            triangles=options.triangles,
            size=options.resolution,
            levels=options.levels,
            joints={joint: (armature.bones[name].head_local / scale)[:] for joint, name in names.items()},
            bones=bones,
            keys=len(keys),
        )
        levels = [dict(np.load(level_path(folder, level))) for level in range(options.levels + 1)]
        maps = read_maps(folder)
    rig, *scan = (reference.find(context) for reference in references)
    originals = {name: key for name, key in _carried_keys(scan).items() if name in keys}
    drafts = []
    for level in levels:
        shifts = dict(zip(keys, scale * level["shifts"], strict=True))
        drafts.append((yield from _draft_level(level, scale, list(bones), shifts, list(originals.values()))))
    _add_levels(context, rig, drafts, maps)


def _carried_keys(scan: list[Object]) -> dict[str, Any]:
    return {key.name: key for piece in scan for key in (*correction_keys(piece), *own_keys(piece))}


def _send_scan(context: Context, scan: list[Object], to_metres: float, folder: Path) -> list[str]:
    """Returns the names of the shape keys that go with it."""
    keys = list(_carried_keys(scan))
    with temporary_data(), scratch_scene(context) as scene:
        for piece in scan:
            rest = rest_mesh(context, piece, list(_carried_keys([piece]).values()))
            if not rest.mesh.polygons:
                continue
            matrix = Matrix.Scale(to_metres, 4) @ place_in_rig(piece)
            rest.mesh.transform(matrix)
            if matrix.is_negative:
                rest.mesh.flip_normals()
            for index, key in enumerate(keys):
                layer: Any = rest.mesh.attributes.new(shift_attribute(index), "FLOAT_VECTOR", "POINT")
                if key in rest.shifts:
                    write(layer.data, "vector", rest.shifts[key] @ np.array(matrix)[:3, :3].T)
            link(scene, piece.name, rest.mesh, Matrix())
        if not scene.objects:
            raise UserError(f'"{scan[0].name}" has no faces.')
        send_scene(scene, folder)
    return keys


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


def _add_levels(context: Context, rig: Object, drafts: list[Object], maps: dict[str, bytes]) -> None:
    set_mode(context, "OBJECT")
    for earlier in rig.children:
        if earlier.get(ROLE) and earlier.name in context.view_layer.objects:
            show(earlier, False)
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
