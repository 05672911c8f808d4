"""Bake Colours to Body's first half: the body in its fitted pose, and copies of the scan."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..background.client import in_background
from ..background.scenes import send_scene
from ..engine.folders import new_job_folder
from ..errors import UserError
from ..rig.bones import ROOT
from ..rig.correctives import corrective_amounts, hold_correctives
from ..rig.editing import need_bones
from ..rig.members import body_of, deform_with, members, place_in_rig
from ..rig.placing import applied_transform
from ..rig.pose import write_pose
from ..rig.record import Record
from ..rig.scan_link import fitted_places, scan_in_view
from ..rig.skeleton import Skeleton
from ..rig.volume import followed_joint
from ..scene.copying import mesh_of, undeformed_copy
from ..scene.editing import link, scratch_scene, temporary_data
from ..scene.geometry import signature
from ..scene.meshes import mesh_in
from ..scene.pieces import Piece, pieces
from ..scene.splats import add_splats, has_splats, read_splats
from ..scene.stitching import REBUILT
from ..work import Work
from .maps import read_maps
from .onto_body import DISTANCES, FITTED_PLACE, bake_onto_body
from .rest_mesh import is_cloud, rest_mesh


def rebuilt_scan(rig: Object) -> list[Object]:
    """The rigged scan if any of it was rebuilt. The scan itself would print a hand on the hip it lay on."""
    rigged = [each for each in members(rig, "scan") if not is_cloud(each)]
    return rigged if any(REBUILT in mesh_in(each).attributes for each in rigged) else []


def bake_body(context: Context, rig: Object, scan: list[Object], resolution: int) -> Work[dict[str, bytes]]:
    """The maps, as PNG files. The Blender objects are not to be used afterwards."""
    if not mesh_in(body_of(rig)).uv_layers:
        raise UserError(
            "The body has no UVs. Name an OBJ that has some as the Topology in ODin's preferences."
        )
    record = Record.load(rig)
    with new_job_folder() as name:
        folder = Path(name)
        if scan == rebuilt_scan(rig):
            body = _send_at_rest(context, rig, scan, folder)
        else:
            if signature(context, scan) != record.scan_signature:
                np.save(folder / DISTANCES, record.distances[record.chosen])
            body = _send_copies(context, rig, record, scan, folder)
        yield from in_background(
            bake_onto_body, folder, body_name=body, size=resolution, units_per_metre=record.units_per_metre
        )
        return read_maps(folder)


def _send_at_rest(context: Context, rig: Object, rigged: list[Object], folder: Path) -> str:
    """There no part touches another. Returns the name of the body among the copies."""
    with temporary_data(), scratch_scene(context) as scene:
        body, *_ = [
            link(scene, "Copy", rest_mesh(context, each, []).mesh, place_in_rig(each))
            for each in (body_of(rig), *rigged)
        ]
        mesh_in(body).materials.clear()
        send_scene(scene, folder)
        return body.name


def _send_copies(context: Context, rig: Object, record: Record, scan: list[Object], folder: Path) -> str:
    """Returns the name of the body among them."""
    places = fitted_places(rig) if scan == scan_in_view(context, rig) else None
    with temporary_data():
        copies = [(piece.name, _copy_of(piece), piece.world_from_local) for piece in pieces(context, scan)]
        if not copies:
            raise UserError("The scan has no points.")
        moves_back = {
            each.name: place @ np.linalg.pinv(np.array(each.matrix_world))
            for each, place in zip(scan, places or (), strict=False)
        }
        with scratch_scene(context) as scene:
            body = _fitted_body(context, rig, record)
            for name, mesh, matrix in copies:
                copy = link(scene, "Scan", mesh, Matrix(matrix.tolist()))
                copy[FITTED_PLACE] = (moves_back.get(name, np.eye(4)) @ matrix).ravel()
            send_scene(scene, folder)
        return body.name


def _copy_of(piece: Piece) -> Mesh:
    mesh = mesh_of(piece)
    if has_splats(piece.data) and not has_splats(mesh):
        add_splats(mesh, read_splats(piece.data, terms=1))
    return mesh


def _fitted_body(context: Context, rig: Object, record: Record) -> Object:
    """A copy of the body that lies on the scan, however the rig has been posed or moved since."""
    scene, skeleton = context.scene, Skeleton.of(record)
    need_bones(rig, [ROOT, *skeleton.names])
    armature: Any = rig.copy()
    armature.data, armature.parent = rig.data.copy(), None
    scene.collection.objects.link(armature)
    armature.animation_data_clear()
    for owner in (armature, *(bone for bone in armature.pose.bones if not followed_joint(bone.name))):
        for constraint in list(owner.constraints):
            owner.constraints.remove(constraint)
    place = Matrix()
    if applied := applied_transform(rig):
        armature.data.transform(applied.inverted())
        place = applied.inverted() @ place_in_rig(body_of(rig))
    armature.matrix_world = Matrix.Translation(skeleton.pelvis_world.tolist())
    write_pose(armature, skeleton)
    skinned = undeformed_copy(scene, body_of(rig))
    hold_correctives(skinned, corrective_amounts(skeleton))
    skinned.matrix_basis, skinned.hide_render = place, True
    deform_with(skinned, armature)
    posed = bpy.data.meshes.new_from_object(skinned.evaluated_get(context.evaluated_depsgraph_get()))
    posed.transform(place)
    posed.materials.clear()
    for helper in (skinned, armature):
        scene.collection.objects.unlink(helper)
    return link(scene, "Body", posed, armature.matrix_world)
