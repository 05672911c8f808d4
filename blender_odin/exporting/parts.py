"""Which objects belong to a character: whatever moves with its rig, and how each is held."""

from dataclasses import dataclass
from typing import Any

from bpy.types import Context, Mesh, Object
from mathutils import Matrix

from ..baking.levels import FINEST, LEVEL
from ..errors import UserError
from ..rig.members import ROLE
from ..rig.selection import SURFACES


@dataclass(frozen=True)
class Part:
    source: Object
    bone: str | None
    """The bone that carries it, which is empty for the rig itself. None if it has skin weights."""
    finest: Object | None
    """For a lower level of detail, the mesh that it stands in for."""

    @property
    def level(self) -> int:
        return int(self.source[LEVEL]) if self.finest else 0


def find_parts(context: Context, rig: Object) -> list[Part]:
    """The visible ones, and their lower levels of detail, which Blender keeps hidden."""
    parts, visible = [], {each for each in context.view_layer.objects if each.visible_get()}
    for each in context.view_layer.objects:
        finest = each.get(FINEST) if each.get(FINEST) in visible else None
        has_geometry = each.type in (*SURFACES, "FONT") or each.is_instancer
        if not (has_geometry and (finest or each in visible)) or each.get(ROLE) == "scenery":
            continue
        if _is_skinned(each, rig):
            parts.append(Part(each, None, finest))
        elif (bone := _carrying_bone(each, rig, set())) is not None:
            parts.append(Part(each, bone, None))
    return parts


def rest_from_world(rig: Object, part: Part) -> Matrix:
    """From where a part is now to where it is in the armature's rest pose."""
    posed: Any = rig.pose.bones.get(part.bone or "")
    holder = rig.matrix_world @ posed.matrix if posed else rig.matrix_world
    if not (holder.determinant() and part.source.matrix_world.determinant()):
        raise UserError(f'"{part.source.name}" or its rig is scaled to zero along an axis.')
    return posed.bone.matrix_local @ holder.inverted() if posed else holder.inverted()


def _is_skinned(candidate: Object, rig: Object) -> bool:
    modifiers: Any = candidate.modifiers if isinstance(candidate.data, Mesh) else ()
    return any(modifier.type == "ARMATURE" and modifier.object == rig for modifier in modifiers)


def _carrying_bone(follower: Object, rig: Object, seen: set[Object]) -> str | None:
    """Through any chain of parents and constraints. None if the object does not move with the rig."""
    holders = [
        (link.target, link.subtarget)
        for constraint in list[Any](follower.constraints)
        if constraint.type in ("CHILD_OF", "COPY_TRANSFORMS", "ARMATURE")
        if constraint.enabled and constraint.influence
        for link in getattr(constraint, "targets", [constraint])
    ]
    holders.append((follower.parent, follower.parent_bone if follower.parent_type == "BONE" else ""))
    for holder, bone in holders:
        if holder == rig:
            return bone
        if holder and "VERTEX" in follower.parent_type and _is_skinned(holder, rig):
            return _strongest_bone(holder, follower.parent_vertices[0], rig)
        if holder and holder not in seen:
            seen.add(holder)
            if (found := _carrying_bone(holder, rig, seen)) is not None:
                return found
    return None


def _strongest_bone(skinned: Any, vertex: int, rig: Object) -> str:
    shares = sorted(skinned.data.vertices[vertex].groups, key=lambda share: -share.weight)
    names = (skinned.vertex_groups[share.group].name for share in shares)
    return next((name for name in names if name in rig.pose.bones), "")
