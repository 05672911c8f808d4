"""Putting a fit's meshes in the scene, in place of those of the last fit and with nothing of the user's lost.

An object stays, with its name, modifiers, children and whatever points at it, and takes the new mesh. If
that cannot hold all of the user's edits, a hidden copy of the object keeps the old mesh.
"""

from dataclasses import dataclass, replace
from typing import Any

import bpy
from bpy.types import Context, Key, Object
from mathutils import Matrix

from ..scene.editing import remove_object, reveal, show
from ..scene.layers import read_layers
from ..scene.materials import is_edited
from ..scene.meshes import key_blocks, mesh_in, show_as_points
from ..scene.splats import has_splats
from ..splats.material import allow_layers
from ..splats.nodes import show_splats
from ..work import Work
from .body import fitted_values
from .bones import bone_names, present_names
from .edits import carry_edits, have_same_faces
from .members import ROLE, STAMP, Role, attach, members, own
from .parts import Part, Stamp, geometry_checksum, layer_checksum, material_names
from .record import KEY, Record


@dataclass(frozen=True)
class Replacement:
    part: Part | None
    """None where the new fit has nothing for the old object's place."""
    old: Object | None = None
    keeps_edits: bool = True


def draft_replacements(rig: Object | None, parts: list[Part]) -> Work[list[Replacement]]:
    """Pair the parts with the rig's objects, and carry the user's edits over to them."""
    if rig is None:
        return [Replacement(part) for part in parts]
    record = Record.load(rig)
    joints = {name: joint for joint, name in present_names(rig, bone_names(record)).items()}
    roles: list[Role] = ["body", "scan", "scenery"] if len(parts) > 1 else ["body"]
    waiting = [each for role in roles for each in _originals(rig, role, parts)]
    replacements = []
    for part in parts:
        old = next((each for each in waiting if _stands_for(each, part)), None)
        if old:
            waiting.remove(old)
        whole = old is None or (yield from carry_edits(old, part, joints, fitted_values(record)))
        if old and not have_same_faces(old, part.target):
            whole &= not any(_followers(old))
        replacements.append(Replacement(part, old, whole))
    return replacements + [Replacement(None, old, _is_plain_scenery(old)) for old in waiting]


def replace_parts(context: Context, rig: Object, replacements: list[Replacement]) -> list[Object]:
    """Returns the hidden objects that keep edits."""
    originals = [each.old for each in replacements]
    for duplicate in (each for each in rig.children if each.get(ROLE) in _roles(replacements)):
        if duplicate not in originals:
            _leave_to_user(duplicate)
    kept = []
    for each in replacements:
        if each.old and not each.keeps_edits:
            kept.append(_set_aside(context, each.old, copy=each.part is not None))
            if each.part and not have_same_faces(each.old, each.part.target):
                _hand_over_followers(each.old, kept[-1])
        if each.part and each.old:
            _give_mesh(each.old, each.part)
        elif each.part:
            _add(context, rig, each.part)
        elif each.old and each.keeps_edits:
            remove_object(each.old)
    return kept


def set_armature_aside(context: Context, rig: Object) -> Object:
    """A hidden copy that is a plain armature."""
    kept = _set_aside(context, rig, copy=True)
    kept.data = rig.data.copy()
    del kept.data[KEY]
    return kept


def _roles(replacements: list[Replacement]) -> set[str]:
    return {each.part.role for each in replacements if each.part}


def _originals(rig: Object, role: Role, parts: list[Part]) -> list[Object]:
    """A duplicate inherits the stamp. The original is the one with the stamp's name, or the only one."""
    alike: dict[int | None, list[Object]] = {}
    for each in members(rig, role):
        if isinstance(each.data, bpy.types.Mesh) and not each.library:
            alike.setdefault(stamp.piece if (stamp := Stamp.on(each)) else None, []).append(each)
    names, originals = {part.name for part in parts}, []
    for group in alike.values():
        named = [
            each for each in group if each.name in ({stamp.name} if (stamp := Stamp.on(each)) else names)
        ]
        originals += named or (group if len(group) == 1 else [])
    return originals


def _stands_for(old: Object, part: Part) -> bool:
    if old[ROLE] != part.role:
        return False
    if stamp := Stamp.on(old):
        return (stamp.piece, stamp.is_cloud) == (part.piece, part.point_radius is not None)
    return old.name == part.name or part.role == "body" or len(mesh_in(old).vertices) == part.scan_points


def _is_plain_scenery(old: Object) -> bool:
    """Whether it can go, now that the engine finds none, without taking any work with it."""
    stamp = Stamp.on(old)
    return bool(
        stamp
        and not (old.children or old.vertex_groups or old.animation_data or key_blocks(old))
        and (old[ROLE], old.name, len(old.modifiers)) == ("scenery", stamp.name, stamp.is_cloud)
        and (stamp.geometry, stamp.materials) == (geometry_checksum(old), material_names(old))
        and not any(map(is_edited, mesh_in(old).materials))
        and all(layer_checksum(each) == stamp.layers.get(each.name, 0) for each in read_layers(old.data))
    )


def _leave_to_user(target: Object) -> None:
    target[ROLE] = "edited"
    if STAMP in target:  # type: ignore[operator]
        del target[STAMP]


def _set_aside(context: Context, old: Object, copy: bool) -> Object:
    kept = reveal(context, old.copy(), beside=old) if copy else old
    if copy:
        kept.name = f"{old.name} Edited"
    _leave_to_user(kept)
    context.view_layer.update()
    if context.view_layer.objects.get(kept.name) == kept:
        show(kept, False)
    return kept


def _followers(target: Object) -> tuple[list[Object], list[Any]]:
    """The children and the modifiers that know its vertices by their numbers."""
    modifiers: list[Any] = [
        each for owner in bpy.data.objects if not owner.library for each in owner.modifiers
    ]
    return (
        [child for child in target.children if child.parent_type.startswith("VERTEX") and not child.library],
        [each for each in modifiers if each.type == "SURFACE_DEFORM" and each.target == target],
    )


def _hand_over_followers(old: Object, kept: Object) -> None:
    """The hidden copy has those vertices, and goes on moving with the rig."""
    children, modifiers = _followers(old)
    for child in children:
        inverse = child.matrix_parent_inverse.copy()
        child.parent, child.matrix_parent_inverse = kept, inverse
    for modifier in modifiers:
        modifier.target = kept


def _give_mesh(old: Object, part: Part) -> None:
    before, stamp, mesh = mesh_in(old), Stamp.on(old), mesh_in(part.target)
    old.data, name = mesh, before.name
    if before.shape_keys and mesh.shape_keys:
        _point_drivers(before.shape_keys, mesh.shape_keys)
    if not before.users:
        bpy.data.meshes.remove(before)
    mesh.name = name
    if part.role != "scenery":
        old.matrix_basis = old.matrix_parent_inverse = Matrix()
    else:
        # It keeps whatever the user has moved it by.
        shift = [now - then for now, then in zip(part.target.location[:], stamp.location, strict=True)]
        old.matrix_basis = old.matrix_basis @ Matrix.Translation(shift)
    _restamp(old, part)


def _point_drivers(old: Key, new: Key) -> None:
    """Those that read the old shape keys, such as a garment's or a wrinkle map's."""
    users: Any = bpy.data.user_map(subset=[old])[old] - {old}
    for owner in (*users, *(getattr(user, "node_tree", None) for user in users)):
        animation = getattr(owner, "animation_data", None)
        for curve in animation.drivers if animation and not owner.library else ():
            for target in (target for variable in curve.driver.variables for target in variable.targets):
                if target.id == old:
                    target.id = new


def _add(context: Context, rig: Object, part: Part) -> None:
    target = reveal(context, part.target, beside=rig)
    target.name = target.data.name = part.name
    if part.role == "scenery":
        own(target, rig, part.role)
    else:
        attach(target, rig, part.role)
    if has_splats(target.data):
        show_splats(target)
        allow_layers(context.scene)
    elif part.point_radius:
        show_as_points(target, part.point_radius)
    _restamp(target, part)


def _restamp(target: Object, part: Part) -> None:
    replace(Stamp.on(part.target), name=target.name).put_on(target)
