"""From a registration to a posed armature and its skinned body."""

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..animation.controls import reset_controls
from ..arrays import Array, read
from ..scene.editing import add_object
from .body import Body, add_shape_key, add_shape_keys, body_material, new_body_mesh
from .bones import write_bones
from .correctives import corrective_amounts, drive_correctives
from .members import attach, members
from .pose import write_pose
from .record import Record, is_rig
from .skeleton import Skeleton, at_rest
from .skin import Skin
from .volume import fit_skin_to, with_volume_bones


def new_rig(context: Context, name: str) -> Object:
    rig = add_object(context, f"{name} Rig", bpy.data.armatures.new(f"{name} Rig"))
    rig.show_in_front = True
    return rig


def write_rig(context: Context, rig: Object, body: Body, record: Record) -> Skeleton:
    """Give a new or existing rig this fit, and return the skeleton that it then has.

    The armature's origin is on the ground under the pelvis, so clearing the pose stands the body there.
    """
    rest = body.shaped(record)
    lift = float(-rest[:, 2].min())
    rest[:, 2] += lift
    plain, plain_skin = Skeleton.of(record, lift), Skin.of_dense(body.weights)
    rest += at_rest(body.pose_directions @ corrective_amounts(plain)[: body.pose_directions.shape[2]], record)
    posed = plain_skin.pose(rest, plain.world_from_rest())
    skeleton = with_volume_bones(plain) if record.keep_volume else plain
    skin = fit_skin_to(skeleton, plain_skin)

    outdated = with_volume_bones(Skeleton.of(Record.load(rig))).names if is_rig(rig) else []
    write_bones(context, rig, skeleton, outdated)
    rig.matrix_world = Matrix.Translation((*skeleton.pelvis_world[:2], posed[:, 2].min()))
    write_pose(rig, skeleton)
    record.save(rig)

    name = f"{rig.name.removesuffix(' Rig')} Body"
    target = body_object(context, rig, name, new_body_mesh(name, body, record, lift))
    add_shape_keys(target, body, record, lift)
    drive_correctives(target, rig, record.joint_names)
    skin.write(target, skeleton.names)
    if record.keep_volume:
        add_volume_key(target, skin.unpose(posed, skeleton.world_from_rest()) - rest)
    reset_controls(context, rig)
    return skeleton


def body_object(context: Context, rig: Object, name: str, mesh: Mesh) -> Object:
    """The rig's body with this mesh. An existing one keeps its name, modifiers and materials."""
    for existing in members(rig, "body"):
        old: Mesh = existing.data  # type: ignore[assignment]
        for material in old.materials:
            mesh.materials.append(material)
        existing.data, existing.matrix_basis = mesh, Matrix()
        if not old.users:
            bpy.data.meshes.remove(old)
        mesh.name = name
        return existing
    mesh.materials.append(body_material())
    target = add_object(context, name, mesh, beside=rig)
    attach(target, rig, "body")
    return target


def add_volume_key(target: Object, correction: Array) -> None:
    """The fit was made without volume bones. This key keeps the body on the scan with them."""
    basis = read(target.data.vertices, "co", 3).astype(np.float64)  # type: ignore[union-attr]
    add_shape_key(target, "Volume", basis + correction, 1.0)
