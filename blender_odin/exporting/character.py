"""Export Character's first half: a copy of the rig at rest, and its clips, for the second Blender."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object, Scene
from mathutils import Matrix

from ..background.client import in_background
from ..background.scenes import send_scene
from ..baking.rest_mesh import own_keys, rest_mesh
from ..engine.folders import new_job_folder
from ..errors import UserError
from ..rig.scale import units_per_metre
from ..scene.copying import mesh_of
from ..scene.editing import link, scratch_scene, temporary_data
from ..scene.pieces import pieces
from ..work import Progress, Work
from .bones import exported_bones
from .clips import sample_clips
from .files import WRITERS, written_whole
from .parts import Part, find_parts, rest_from_world
from .staging import BONES, MISSING, clip_path, write_character
from .targets import ExportOptions


def export_character(context: Context, rig: Object, path: Path, options: ExportOptions) -> Work[list[str]]:
    """Returns warnings of what is not in the file. The Blender objects are not to be used afterwards."""
    if path.suffix.lower() not in WRITERS:
        raise UserError(f'"{path.name}" must end in {", ".join(WRITERS)}.')
    parts, to_metres = find_parts(context, rig), 1 / units_per_metre(rig)
    bones = exported_bones(rig, {part.bone for part in parts if part.bone}, options)
    with new_job_folder() as name, written_whole(path) as unfinished:
        folder = Path(name)
        meshes, warnings = _send_meshes(context, rig, parts, folder)
        np.savez(folder / BONES, **asdict(bones))
        clips = yield from sample_clips(context, rig, bones.names.tolist(), options.clips)
        for index, poses in enumerate(clips.values()):
            np.save(clip_path(folder, index), poses)
        yield Progress("Copying the character", 0.0)
        try:
            yield from in_background(
                write_character,
                folder,
                path=str(unfinished),
                meshes=meshes,
                clips=list(clips),
                to_metres=to_metres,
                in_place=options.in_place,
                target=asdict(options.target),
            )
        except UserError as error:
            raise UserError(f'"{path}" cannot be written. {error}') from error
        missing = json.loads((folder / MISSING).read_text())
    return warnings + [f'The image "{image}" is missing, and was left out.' for image in missing]


def _send_meshes(
    context: Context, rig: Object, parts: list[Part], folder: Path
) -> tuple[list[dict[str, Any]], list[str]]:
    """Returns the fields of a `SentMesh` for each copy, and the warnings."""
    rate, sent, left_out = (context.scene.render.fps, context.scene.render.fps_base), [], []
    context.view_layer.update()
    with temporary_data():
        # Curves, text and instances, which only the user's scene evaluates as they see them.
        converted = {
            part: [
                (mesh_of(piece), Matrix(piece.world_from_local.tolist()))
                for piece in pieces(context, [part.source])
                if piece.has_faces
                and not (piece.evaluated.original == part.source and part.source.type == "MESH")
            ]
            for part in parts
            if part.bone is not None
        }
        with scratch_scene(context) as scene:
            scene.render.fps, scene.render.fps_base = rate
            for part in parts:
                copies = _copies(context, scene, rig, part, converted.get(part, []))
                name = (part.finest or part.source).name
                sent += [
                    {"copy": each.name, "name": name, "bone": part.bone, "level": part.level}
                    for each in copies
                ]
                left_out += [] if copies else [f'"{part.source.name}" has no faces, and was left out.']
            if not sent:
                raise UserError(
                    f'"{rig.name}" has no visible mesh with faces. Show its body or its rigged scan.'
                )
            send_scene(scene, folder)
    return sent, left_out


def _copies(
    context: Context, scene: Scene, rig: Object, part: Part, converted: list[tuple[Mesh, Matrix]]
) -> list[Object]:
    """The part's surfaces in the armature's space at rest, with the user's shape keys."""
    source, to_rest = part.source, rest_from_world(rig, part)
    placed = [(link(scene, source.name, mesh, Matrix()), to_rest @ world) for mesh, world in converted]
    if source.type == "MESH":
        keys = own_keys(source)
        rest = rest_mesh(context, source, keys)
        copy = link(scene, source.name, rest.mesh, Matrix())
        rest.add_keys_to(copy, keys)
        # Not through the world where that can be avoided: at survey coordinates it would cost centimetres.
        is_child = source.parent == rig and source.parent_type != "BONE" and not source.constraints
        local = source.matrix_parent_inverse @ source.matrix_basis
        placed.append((copy, local if is_child else to_rest @ source.matrix_world))
    copies = []
    for copy, matrix in placed:
        mesh: Any = copy.data
        if not mesh.polygons:
            bpy.data.objects.remove(copy)
            continue
        mesh.transform(matrix, shape_keys=True)
        if matrix.is_negative:
            mesh.flip_normals()
        copies.append(copy)
    return copies
