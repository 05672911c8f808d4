"""FBX and glTF files, written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import bpy
from bpy.types import Context, Object

from ..baking.shaders import used_nodes
from ..errors import UserError
from ..scene.editing import select_only
from ..scene.meshes import key_blocks
from .targets import Target


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Where to write instead. The file, and any beside it, take their places if the block ends well."""
    # Not by `mkdtemp`: on Windows, files moved out of its folders stay private to their owner.
    folder = path.with_name(f".odin-{uuid4().hex[:8]}")
    try:
        folder.mkdir()
        yield folder / path.name
        # The file itself is last, so that an engine that watches the folder finds all that it names.
        for written in sorted(folder.rglob("*"), key=lambda each: (each == folder / path.name, each)):
            place = path.parent / written.relative_to(folder)
            place.mkdir(exist_ok=True) if written.is_dir() else written.replace(place)
    except OSError as error:
        raise UserError(f'"{path}" cannot be written: {error.strerror or error}.') from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_file(context: Context, path: Path, target: Target, objects: list[Object]) -> None:
    """The first object is the armature, with a clip on each of its NLA tracks."""
    # Before any clip starts, because FBX takes the present pose for the skeleton's own.
    resting = [(key, key.value) for each in objects[1:] for key in key_blocks(each)]
    context.scene.frame_set(-1)
    for key, value in resting:
        key.value = value
    select_only(context, objects)
    for bone in objects[0].pose.bones:
        bone.matrix_basis.identity()
    materials = {slot.material for each in objects for slot in each.material_slots}
    tangents = any(node.type == "NORMAL_MAP" for material in materials for node in used_nodes(material))
    try:
        WRITERS[path.suffix.lower()](path, target, objects[0].animation_data is not None, tangents)
    except RuntimeError as error:
        # An exporter's report is its whole traceback, and then where it was called from.
        raise UserError(str(error).split("\nLocation:")[0].strip().splitlines()[-1]) from error


def _write_fbx(path: Path, target: Target, animated: bool, tangents: bool) -> None:
    units = bpy.context.scene.unit_settings
    units.system, units.scale_length = "METRIC", 0.01 if target.z_up_centimetres else 1
    with _without_folders(path.parent, Path(bpy.data.filepath).parent):
        bpy.ops.export_scene.fbx(
            filepath=str(path),
            use_selection=True,
            # Either way the file states the unit that its data is in, and no node is scaled.
            apply_scale_options="FBX_SCALE_NONE" if target.z_up_centimetres else "FBX_SCALE_ALL",
            axis_up="Z" if target.z_up_centimetres else "Y",
            axis_forward="Y" if target.z_up_centimetres else "-Z",
            use_mesh_modifiers=False,
            mesh_smooth_type="FACE",
            use_tspace=tangents,
            add_leaf_bones=False,
            bake_anim=animated,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=True,
            bake_anim_simplify_factor=0,
            path_mode="COPY",
            embed_textures=True,
        )


@contextmanager
def _without_folders(*folders: Path) -> Iterator[None]:
    """Blender's exporter has no option against writing absolute paths, which name the user's folders."""
    element = import_module("io_scene_fbx.encode_bin").FBXElem
    add = element.add_string_unicode

    def add_relative(self: Any, text: str) -> None:
        for folder in folders:
            text = text.removeprefix(os.path.normpath(folder) + os.sep)
        add(self, text)

    with patch.object(element, "add_string_unicode", add_relative):
        yield


def _write_gltf(path: Path, target: Target, animated: bool, tangents: bool) -> None:
    bpy.ops.export_scene.gltf(
        filepath=str(path),
        export_format="GLB" if path.suffix.lower() == ".glb" else "GLTF_SEPARATE",
        # A folder for each file, or a second export would replace the first one's images.
        export_texture_dir=f"{path.name}.textures",
        use_selection=True,
        export_tangents=tangents,
        export_animations=animated,
        export_animation_mode="NLA_TRACKS",
        export_morph_animation=True,
        export_anim_slide_to_zero=True,
        export_current_frame=True,
        export_vertex_color="MATERIAL",
    )


WRITERS = {".fbx": _write_fbx, ".glb": _write_gltf, ".gltf": _write_gltf}
