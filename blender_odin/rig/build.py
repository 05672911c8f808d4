"""From a registration to a posed armature and its skinned body."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Array, read
from ..scene.drafts import draft, draft_object
from ..scene.editing import add_object, reveal
from ..scene.meshes import mesh_in
from ..work import Progress, Work
from .body import Body, add_shape_key, add_shape_keys, body_material, new_body_mesh
from .bones import write_bones
from .correctives import corrective_amounts, drive_correctives
from .members import attach, members
from .pose import write_pose
from .record import Record, is_rig
from .skeleton import Skeleton, at_rest
from .skin import Skin
from .volume import fit_skin_to, with_volume_bones


@dataclass(frozen=True)
class RigDraft:
    record: Record
    skeleton: Skeleton
    origin: Array
    """On the ground under the pelvis, so that clearing the pose stands the body there."""
    body: Object


def draft_rig(body: Body, record: Record) -> Work[RigDraft]:
    yield Progress("Building the body", 0.0)
    rest = body.shaped(record)
    lift = float(-rest[:, 2].min())
    rest[:, 2] += lift
    plain, plain_skin = Skeleton.of(record, lift), Skin.of_dense(body.weights)
    rest += at_rest(body.pose_directions @ corrective_amounts(plain)[: body.pose_directions.shape[2]], record)
    posed = plain_skin.pose(rest, plain.world_from_rest())
    skeleton = with_volume_bones(plain) if record.keep_volume else plain
    skin = fit_skin_to(skeleton, plain_skin)

    target = draft_object("Body", draft(new_body_mesh("Body", body, record, lift)))
    yield from add_shape_keys(target, body, record, lift)
    if record.keep_volume:
        add_volume_key(target, skin.unpose(posed, skeleton.world_from_rest()) - rest)
    yield from skin.write(target, skeleton.names)
    return RigDraft(record, skeleton, np.array([*skeleton.pelvis_world[:2], posed[:, 2].min()]), target)


def new_rig(context: Context, name: str, fit: RigDraft) -> Object:
    rig = add_object(context, f"{name} Rig", bpy.data.armatures.new(f"{name} Rig"))
    rig.show_in_front = True
    return write_rig(context, rig, fit)


def write_rig(context: Context, rig: Object, fit: RigDraft) -> Object:
    """Give a new or existing rig this fit."""
    outdated = with_volume_bones(Skeleton.of(Record.load(rig))).names if is_rig(rig) else []
    write_bones(context, rig, fit.skeleton, outdated)
    rig.matrix_world = Matrix.Translation(fit.origin.tolist())
    write_pose(rig, fit.skeleton)
    fit.record.save(rig)
    drive_correctives(give_body(context, rig, fit.body), rig, fit.record.joint_names)
    return rig


def give_body(context: Context, rig: Object, drafted: Object) -> Object:
    """An existing body takes the draft's mesh, and keeps its name, modifiers and materials."""
    name, mesh = f"{rig.name.removesuffix(' Rig')} Body", mesh_in(drafted)
    for existing in members(rig, "body"):
        old = mesh_in(existing)
        for material in old.materials:
            mesh.materials.append(material)
        existing.data, existing.matrix_basis = mesh, Matrix()
        if not old.users:
            bpy.data.meshes.remove(old)
        mesh.name = name
        return existing
    mesh.materials.append(body_material())
    drafted.name = mesh.name = name
    attach(reveal(context, drafted, beside=rig), rig, "body")
    return drafted


def add_volume_key(target: Object, correction: Array) -> None:
    """The fit was made without volume bones. This key keeps the body on the scan with them."""
    basis = read(mesh_in(target).vertices, "co", 3).astype(np.float64)
    add_shape_key(target, "Volume", basis + correction, 1.0)
