"""A copy of a rig as a game engine wants it: upright at the origin, in metres, with nothing scaled."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..animation.betas import shaped_record
from ..errors import UserError
from ..rig.body import DISTANCE_LAYER
from ..rig.bones import ROOT
from ..rig.correctives import hold_correctives
from ..rig.members import deform_with
from ..rig.record import armature_of
from ..rig.skeleton import Skeleton
from ..scene.copying import undeformed_copy
from ..scene.editing import link
from .motion import key_poses, sample_poses
from .names import mixamo_name

ARMATURE = "Armature"
"""Unreal takes an armature of any other name for one more bone."""
UNITS_PER_METRE = np.array([1, 1 / 0.0254, 100, 1000])
PLAUSIBLE_FACTOR = 1.5


def skinned_meshes(rig: Object) -> list[Object]:
    """The visible surfaces that the rig deforms, the user's own included."""
    found = [
        child
        for child in rig.children
        if isinstance(child.data, Mesh) and len(child.data.polygons) and child.visible_get()
        if any(modifier.type == "ARMATURE" for modifier in child.modifiers)
    ]
    if not found:
        raise UserError(f'"{rig.name}" has no visible mesh with faces. Show its body or its rigged scan.')
    return found


def units_per_metre(rig: Object) -> float:
    """A solved scale is a guess, so one close to a common unit is taken to be that unit."""
    record = shaped_record(rig)
    bones = armature_of(rig).bones
    present = [joint for joint, name in enumerate(record.joint_names) if name in bones]
    heads = np.array([bones[record.joint_names[joint]].head_local for joint in present])
    # Measured, because the user may have scaled the rig and applied that.
    scale = record.units_per_metre * np.sqrt(
        heads.var(0).sum() / Skeleton.of(record).rest_joints[present].var(0).sum()
    )
    factors = np.maximum(scale / UNITS_PER_METRE, UNITS_PER_METRE / scale)
    snaps = not record.size_is_known and factors.min() < PLAUSIBLE_FACTOR
    return float(UNITS_PER_METRE[factors.argmin()] if snaps else scale)


def build_character(
    context: Context, rig: Object, meshes: dict[str, Object], frames: range | None, mixamo: bool
) -> None:
    """Fill the context's empty scene. Motion starts at frame 0."""
    to_metres = 1 / units_per_metre(rig)
    bones: Any = rig.data.copy()
    bones.pose_position = "POSE"
    bones.transform(Matrix.Scale(to_metres, 4))
    if ROOT in bones.bones:
        # Or glTF's exporter would drop it with the controls.
        bones.bones[ROOT].use_deform = True
    armature = link(context.scene, ARMATURE, bones, Matrix())
    for name, source in meshes.items():
        mesh = rest_mesh(context, source)
        mesh.transform(Matrix.Scale(to_metres, 4) @ source.matrix_local)
        deform_with(link(context.scene, name, mesh, Matrix()), armature)
    context.view_layer.update()
    if frames:
        poses = sample_poses(context, rig, frames)
        poses[..., :3, 3] *= to_metres
        by_name = dict(zip(rig.pose.bones.keys(), poses.swapaxes(0, 1), strict=True))
        key_poses(armature, by_name)
    if mixamo:
        # Blender renames the vertex groups and the curves with each bone.
        for bone in bones.bones.values():
            bone.name = mixamo_name(bone.name)


def rest_mesh(context: Context, source: Object) -> Mesh:
    """The mesh with its shape keys mixed and its other modifiers applied."""
    copy = undeformed_copy(context.scene, source)
    hold_correctives(copy)
    depsgraph = context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(
        copy.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    bpy.data.objects.remove(copy)
    if DISTANCE_LAYER in mesh.color_attributes:
        mesh.color_attributes.remove(mesh.color_attributes[DISTANCE_LAYER])
    return mesh
