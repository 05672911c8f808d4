"""Export Character's second half, which the second Blender runs: a plain armature in the file's own space."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..animation.sampling import scene_rate
from ..arrays import Array
from ..baking.detail import skin_of
from ..baking.game_rig import GameRig
from ..rig.correctives import is_correction
from ..rig.members import deform_with
from ..rig.skeleton import Z_UP_FROM_Y_UP
from ..scene.editing import link
from ..scene.meshes import key_blocks, mesh_in
from ..work import Progress, Work
from .bones import Bones, clear_of_gimbal_lock
from .files import write_file
from .looks import prepare_looks, show_textures_to_fbx
from .morphs import correct_for_skin, key_morphs
from .motion import key_poses
from .root_motion import with_root_motion
from .skinning import bind_rigidly, bind_to_exported_bones
from .targets import Target

BONES, SCANNED, MISSING = "bones.npz", "scanned.npz", "missing.json"
ARMATURE = "Armature"
"""Unreal takes an armature of any other name for one more bone."""


@dataclass(frozen=True)
class SentMesh:
    copy: str
    name: str
    """The name that the copy should have, which was not free in the user's file."""
    bone: str | None
    level: int
    animated: list[str]
    """The shape keys that the clips play."""


@dataclass(frozen=True)
class Space:
    """The axes and unit of the data, chosen so that no node in the file is turned or scaled."""

    turn: Array
    scale: float
    root_axes: Array
    """In Blender's axes: the turn that the exporter writes as none."""

    @classmethod
    def of(cls, suffix: str, target: Target, to_metres: float) -> "Space":
        y_up = np.array(Matrix(Z_UP_FROM_Y_UP.tolist()).to_4x4())
        if suffix != ".fbx":
            # glTF's exporter turns the data itself.
            return cls(np.eye(4), to_metres, y_up)
        if target.z_up_centimetres:
            return cls(np.eye(4), 100 * to_metres, np.eye(4))
        return cls(y_up.T, to_metres, y_up)

    def frames(self, matrices: Array) -> Array:
        turned: Array = self.turn @ matrices
        turned[..., :3, 3] *= self.scale
        return turned


def clip_path(folder: Path, index: int) -> Path:
    return folder / f"clip{index}.npy"


def morphs_path(folder: Path, index: int) -> Path:
    """For one mesh: (frames, animated keys) for each clip."""
    return folder / f"morphs{index}.npz"


def write_character(
    context: Context,
    folder: Path,
    path: str,
    meshes: list[dict[str, Any]],
    clips: list[str],
    to_metres: float,
    in_place: bool,
    target: dict[str, Any],
) -> Work[None]:
    file, engine, bones = Path(path), Target(**target), Bones(**np.load(folder / BONES))
    space = Space.of(file.suffix.lower(), engine, to_metres)
    sent = {context.scene.objects[fields["copy"]]: SentMesh(**fields) for fields in meshes}
    for block in [block for block in (*bpy.data.objects, *bpy.data.actions) if not block.library]:
        # Or an original that came along would keep its name from its copy.
        block.name = uuid4().hex
    missing = prepare_looks([mesh_in(copy) for copy in sent], bpy.path.clean_name(file.stem))
    if file.suffix.lower() == ".fbx":
        show_textures_to_fbx([mesh_in(copy) for copy in sent])
    (folder / MISSING).write_text(json.dumps(missing))
    rest = clear_of_gimbal_lock(np.concatenate([space.root_axes[None], bones.rest[1:]]), bones.parents)
    armature = _new_armature(context, bones, space.frames(rest), space)
    for copy, mesh in sent.items():
        yield Progress("Binding the meshes", 0.1)
        if mesh.bone is None:
            _bind(context, copy, bones, folder)
        else:
            bind_rigidly(
                copy, bones.exported_names[bones.names.tolist().index(mesh.bone) if mesh.bone else 0]
            )
        mesh_in(copy).transform(Matrix.Scale(space.scale, 4) @ Matrix(space.turn.tolist()), shape_keys=True)
        deform_with(copy, armature)
    # One after another, because FBX's exporter mutes the armature's other clips but not the shape keys'.
    start = 0
    for index, name in enumerate(clips):
        moves = np.load(clip_path(folder, index)) @ np.linalg.inv(bones.rest)
        hips = int(bones.hips)
        moves = with_root_motion(moves, hips, bones.rest[hips, :3, 3], scene_rate(context), in_place)
        poses = space.frames(moves @ rest).swapaxes(0, 1)
        yield from key_poses(armature, name, start, dict(zip(bones.exported_names, poses, strict=True)))
        for number, (copy, mesh) in enumerate(sent.items()):
            if mesh.animated:
                values = np.load(morphs_path(folder, number))[f"arr_{index}"]
                key_morphs(copy, name, start, dict(zip(mesh.animated, values.T, strict=True)))
        start += len(moves) + 1
    yield Progress("Writing the file", 0.5)
    _write_levels(context, file, engine, armature, sent)


def _bind(context: Context, copy: Object, bones: Bones, folder: Path) -> None:
    """A scan's corrections were made for its volume bones, and are made again if those are left out."""
    corrected = any(is_correction(key.name) for key in key_blocks(copy))
    if not (corrected and len(bones.folded) and (folder / SCANNED).exists()):
        bind_to_exported_bones(context, copy, bones)
        return
    rig, exported = (
        GameRig(**np.load(folder / SCANNED)),
        dict(zip(bones.names, bones.exported_names, strict=True)),
    )
    before = skin_of(copy, rig.bones.tolist())
    bind_to_exported_bones(context, copy, bones)
    after = skin_of(copy, [exported.get(name, "") for name in rig.bones])
    correct_for_skin(copy, before, after, rig.scanned_from_rest)


def _new_armature(context: Context, bones: Bones, rest: Array, space: Space) -> Object:
    armature: Any = link(
        context.scene, ARMATURE, bpy.data.armatures.new(ARMATURE), Matrix(space.turn.T.tolist())
    )
    context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    added: list[Any] = []
    for name, parent, matrix, length in zip(
        bones.exported_names, bones.parents, rest, bones.lengths, strict=True
    ):
        bone = armature.data.edit_bones.new(name)
        bone.tail.y, bone.parent = length * space.scale, added[parent] if added else None
        bone.matrix = Matrix(matrix.tolist())
        added.append(bone)
    bpy.ops.object.mode_set(mode="OBJECT")
    return armature


def _write_levels(
    context: Context, file: Path, target: Target, armature: Object, sent: dict[Object, SentMesh]
) -> None:
    """Unity groups meshes by the suffix of their names. Other engines would draw all levels at once."""
    with_levels = {mesh.name for mesh in sent.values() if mesh.level}
    if target.levels_in_one_file:
        for copy, mesh in sent.items():
            copy.name = copy.data.name = mesh.name + f"_LOD{mesh.level}" * (mesh.name in with_levels)
        write_file(context, file, target, [armature, *sent])
        return
    for level in sorted({mesh.level for mesh in sent.values()}):
        chosen = [copy for copy, mesh in sent.items() if mesh.level == level or mesh.name not in with_levels]
        for copy in chosen:
            copy.name = copy.data.name = sent[copy].name
        write_file(
            context, file.with_stem(file.stem + f"_LOD{level}" * bool(level)), target, [armature, *chosen]
        )
        armature.animation_data_clear()
        for copy in chosen:
            copy.name = copy.data.name = uuid4().hex
