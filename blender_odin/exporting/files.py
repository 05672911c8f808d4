"""FBX and glTF files, written whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import bpy
from bpy.types import Context, Object

from ..errors import UserError
from ..scene.editing import scratch_scene, temporary_data
from .character import ARMATURE, build_character, skinned_meshes
from .motion import animated_frames

EXPORTER_ADD_ONS = {".fbx": "io_scene_fbx", ".glb": "io_scene_gltf2", ".gltf": "io_scene_gltf2"}


def export_character(context: Context, rig: Object, path: Path, mixamo: bool, animation: bool) -> None:
    add_on = EXPORTER_ADD_ONS.get(path.suffix.lower())
    if add_on is None:
        raise UserError(f'"{path.name}" must end in {", ".join(EXPORTER_ADD_ONS)}.')
    if add_on not in context.preferences.addons:
        raise UserError(f"Enable Blender's {path.suffix} exporter among the add-ons in the preferences.")
    meshes = {mesh.name: mesh for mesh in skinned_meshes(rig)}
    frames = animated_frames(context, rig) if animation else None
    rate = context.scene.render.fps, context.scene.render.fps_base
    with names_lent([ARMATURE, *meshes]), temporary_data(), scratch_scene(context) as scene:
        scene.render.fps, scene.render.fps_base = rate
        if frames:
            scene.frame_start, scene.frame_end = 0, len(frames) - 1
        build_character(context, rig, meshes, frames, mixamo)
        write_whole(path, animated=frames is not None)


@contextmanager
def names_lent(names: list[str]) -> Iterator[None]:
    """Free these object names for the block, so that no copy is called "Armature.001"."""
    holders = {each.name: each for each in bpy.data.objects if each.name in names and not each.library}
    for holder in holders.values():
        holder.name = uuid4().hex
    try:
        yield
    finally:
        for name, holder in holders.items():
            holder.name = name


def write_whole(path: Path, animated: bool) -> None:
    try:
        with TemporaryDirectory(prefix=".odin-", dir=path.parent) as folder:
            (write_fbx if path.suffix.lower() == ".fbx" else write_gltf)(Path(folder, path.name), animated)
            for written in Path(folder).iterdir():
                written.replace(path.with_name(written.name))
    except OSError as error:
        raise UserError(f'"{path}" cannot be written: {error.strerror}.') from error
    except RuntimeError as error:
        raise UserError(f'"{path}" cannot be written: {str(error).strip().splitlines()[0]}') from error


def write_fbx(path: Path, animated: bool) -> None:
    bpy.ops.export_scene.fbx(
        filepath=str(path),
        # The default puts a scale of 100 on the armature.
        apply_scale_options="FBX_SCALE_ALL",
        mesh_smooth_type="FACE",
        add_leaf_bones=False,
        use_armature_deform_only=True,
        bake_anim=animated,
        bake_anim_use_all_actions=False,
        bake_anim_use_nla_strips=False,
        bake_anim_simplify_factor=0,
        path_mode="COPY",
        embed_textures=True,
    )


def write_gltf(path: Path, animated: bool) -> None:
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLB" if path.suffix.lower() == ".glb" else "GLTF_SEPARATE",
        use_active_scene=True,
        export_def_bones=True,
        export_animations=animated,
        export_animation_mode="ACTIVE_ACTIONS",
        export_vertex_color="ACTIVE",
    )
