"""Export Character's first half: a copy of the rig at rest, and its clips, for the second Blender."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object, Scene
from mathutils import Matrix

from ..arrays import Array
from ..background.client import in_background
from ..background.scenes import send_scene
from ..baking.game_rig import GameRig
from ..baking.rest_mesh import rest_mesh
from ..engine.folders import new_job_folder
from ..errors import UserError
from ..rig.correctives import is_driven
from ..rig.scale import units_per_metre
from ..scene.copying import mesh_of
from ..scene.editing import link, scratch_scene, temporary_data
from ..scene.meshes import key_blocks
from ..scene.pieces import pieces
from ..work import Progress, Work
from .bones import exported_bones
from .clips import Clip, sample_clips
from .files import WRITERS, written_whole
from .morphs import morph_keys, moving, resting_value
from .parts import Part, find_parts, rest_from_world
from .staging import BONES, MISSING, SCANNED, clip_path, morphs_path, write_character
from .targets import ExportOptions


@dataclass(frozen=True)
class _Morphs:
    """The shape keys that a mesh takes to the file."""

    keys: list[Any]
    animated: list[str]
    values: list[Array]
    """For each clip, (frames, animated keys)."""

    @classmethod
    def of(cls, source: Object, keys: list[Any], clips: list[Clip]) -> "_Morphs":
        """A correction that no clip uses would only be weight."""
        values = [clip.values[source] for clip in clips if keys]
        moves = moving(keys, values)
        kept = [key for key, used in zip(keys, moves, strict=True) if used or not is_driven(key.name)]
        return cls(kept, [key.name for key in compress(keys, moves)], [each[:, moves] for each in values])


def export_character(context: Context, rig: Object, path: Path, options: ExportOptions) -> Work[list[str]]:
    """Returns warnings of what is not in the file. The Blender objects are not to be used afterwards."""
    if path.suffix.lower() not in WRITERS:
        raise UserError(f'"{path.name}" must end in {", ".join(WRITERS)}.')
    parts, to_metres = find_parts(context, rig), 1 / units_per_metre(rig)
    bones = exported_bones(rig, {part.bone for part in parts if part.bone}, options)
    with new_job_folder() as name, written_whole(path) as unfinished:
        folder = Path(name)
        keys = {part.source: morph_keys(part.source, options) for part in parts}
        clips = yield from sample_clips(context, rig, bones.names.tolist(), keys, options.clips)
        morphs = {source: _Morphs.of(source, own, list(clips.values())) for source, own in keys.items()}
        meshes, warnings = _send_meshes(context, rig, parts, morphs, folder)
        np.savez(folder / BONES, **asdict(bones))
        for index, clip in enumerate(clips.values()):
            np.save(clip_path(folder, index), clip.poses)
        # A rig that has lost joints cannot take the scanned pose.
        with suppress(UserError):
            np.savez(folder / SCANNED, **asdict(GameRig.of(rig, 1)))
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
    context: Context, rig: Object, parts: list[Part], morphs: dict[Object, _Morphs], folder: Path
) -> tuple[list[dict[str, Any]], list[str]]:
    """Returns the fields of a `SentMesh` for each copy, and the warnings."""
    rate, left_out = (context.scene.render.fps, context.scene.render.fps_base), []
    sent: list[dict[str, Any]] = []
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
                own = morphs[part.source]
                copies = _copies(context, scene, rig, part, own.keys, converted.get(part, []))
                name = (part.finest or part.source).name
                for each in copies:
                    if animated := own.animated if key_blocks(each) else []:
                        np.savez(morphs_path(folder, len(sent)), *own.values)
                    fields = {"bone": part.bone, "level": part.level, "animated": animated}
                    sent.append({"copy": each.name, "name": name, **fields})
                left_out += [] if copies else [f'"{part.source.name}" has no faces, and was left out.']
            if not sent:
                raise UserError(
                    f'"{rig.name}" has no visible mesh with faces. Show its body or its rigged scan.'
                )
            send_scene(scene, folder)
    return sent, left_out


def _copies(
    context: Context,
    scene: Scene,
    rig: Object,
    part: Part,
    keys: list[Any],
    converted: list[tuple[Mesh, Matrix]],
) -> list[Object]:
    """The part's surfaces in the armature's space at rest, with these shape keys."""
    source, to_rest = part.source, rest_from_world(rig, part)
    placed = [(link(scene, source.name, mesh, Matrix()), to_rest @ world) for mesh, world in converted]
    if source.type == "MESH":
        rest = rest_mesh(context, source, keys)
        copy = link(scene, source.name, rest.mesh, Matrix())
        rest.add_keys_to(copy, keys)
        for block, key in zip(key_blocks(copy)[1:], keys, strict=True):
            block.value = resting_value(key)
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
