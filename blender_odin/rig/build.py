"""From a registration to a posed armature and its skinned meshes."""

from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Array, read
from ..scene.drafts import draft, draft_object
from ..scene.editing import add_object
from ..scene.meshes import add_shape_key, mesh_in
from ..work import Progress, Work
from .body import Body, add_shape_keys, body_material, new_body_mesh
from .bones import bone_names, drop_unused_bones, write_bones
from .corrections import drive_corrections
from .correctives import corrective_amounts, drive_correctives
from .parts import Part
from .pose import write_pose
from .record import Record, is_rig
from .replacing import Replacement, replace_parts
from .skeleton import Skeleton, at_rest
from .skin import Skin
from .volume import fit_skin_to, with_volume_bones


@dataclass(frozen=True)
class RigDraft:
    record: Record
    skeleton: Skeleton
    origin: Array
    """On the ground under the pelvis, so that clearing the pose stands the body there."""
    body: Part


def draft_rig(body: Body, record: Record, name: str = "Scan") -> Work[RigDraft]:
    yield Progress("Building the body", 0.0)
    rest = body.shaped(record)
    lift = float(-rest[:, 2].min())
    rest[:, 2] += lift
    plain, plain_skin = Skeleton.of(record, lift), Skin.of_dense(body.weights)
    rest += at_rest(body.pose_directions @ corrective_amounts(plain)[: body.pose_directions.shape[2]], record)
    posed = plain_skin.pose(rest, plain.world_from_rest())
    skeleton = with_volume_bones(plain) if record.keep_volume else plain
    skin = fit_skin_to(skeleton, plain_skin)

    material = body_material()
    target = draft_object("Body", draft(new_body_mesh("Body", body, record, lift)))
    mesh_in(target).materials.append(material)
    yield from add_shape_keys(target, body, record, lift)
    if record.keep_volume:
        _add_volume_key(target, skin.unpose(posed, skeleton.world_from_rest()) - rest)
    yield from skin.write(target, skeleton.names)
    part = yield from Part("body", f"{name} Body", target).stamped(skin, skeleton.names)
    return RigDraft(record, skeleton, np.array([*skeleton.pelvis_world[:2], posed[:, 2].min()]), part)


def new_rig(context: Context, name: str, fit: RigDraft, parts: list[Part] | None = None) -> Object:
    """`parts` are those of its character."""
    rig = add_object(context, f"{name} Rig", bpy.data.armatures.new(f"{name} Rig"))
    rig.show_in_front = True
    body = replace(fit.body, name=f"{rig.name.removesuffix(' Rig')} Body")
    write_rig(context, rig, fit, [Replacement(part) for part in (body, *(parts or ()))])
    return rig


def write_rig(context: Context, rig: Object, fit: RigDraft, replacements: list[Replacement]) -> list[Object]:
    """Give a rig whose bones have their own names this fit. Returns the hidden objects that keep edits."""
    outdated = bone_names(Record.load(rig)) if is_rig(rig) else []
    write_bones(context, rig, fit.skeleton)
    rig.matrix_world = Matrix.Translation(fit.origin.tolist())
    write_pose(rig, fit.skeleton)
    fit.record.save(rig)
    for part in (each.part for each in replacements if each.part):
        drive_correctives(part.target, rig, fit.record.joint_names if part.role == "body" else [])
        drive_corrections(part.target, rig, fit.skeleton)
    kept = replace_parts(context, rig, replacements)
    drop_unused_bones(context, rig, [name for name in outdated if name not in fit.skeleton.names])
    return kept


def _add_volume_key(target: Object, correction: Array) -> None:
    """The fit was made without volume bones. This key keeps the body on the scan with them."""
    basis = read(mesh_in(target).vertices, "co", 3).astype(np.float64)
    add_shape_key(target, "Volume", basis + correction, 1.0)
