"""Which objects the user means."""

from bpy.types import Context, Object

from ..errors import UserError
from .members import rig_of
from .scan_link import fitted_scan

HOLDERS = ("EMPTY", "ARMATURE")
SURFACES = ("MESH", "POINTCLOUD", "CURVE", "SURFACE", "META")


def selected_people(context: Context, separately: bool = False) -> list[list[Object]]:
    """The objects of each selected person. A selection of nothing but rigs stands for the rigs' scans."""
    selected = selected_scans(context)
    groups = split_people(selected) if separately else [selected]
    if people := [objects for objects in map(geometry_of, groups) if objects]:
        return people
    if rigs := {rig for each in context.selected_objects if (rig := rig_of(each))}:
        # The people of one scan each have a rig.
        return list(map(list, dict.fromkeys(tuple(scan_of(context, rig)) for rig in by_name(rigs))))
    raise UserError("Select a scan first: a mesh or a point cloud.")


def scan_of(context: Context, rig: Object) -> list[Object]:
    """The scan selected together with the rig, or else the one that it was fitted to."""
    return selected_with(context, rig) or fitted_scan(context, rig)


def selected_with(context: Context, rig: Object) -> list[Object]:
    return [each for each in geometry_of(selected_scans(context)) if not _moves_with(each, rig)]


def _moves_with(target: Object, rig: Object) -> bool:
    """As a hat or a garment that the user has added does."""
    return target in rig.children_recursive or target.find_armature() == rig


def selected_scans(context: Context) -> list[Object]:
    return [each for each in context.selected_objects if not rig_of(each)]


def geometry_of(selected: list[Object]) -> list[Object]:
    """An Empty or an armature stands for everything visible under it."""
    held = {
        child
        for holder in selected
        if holder.type in HOLDERS
        for child in holder.children_recursive
        if child.visible_get() and not rig_of(child)
    }
    return by_name({each for each in held.union(selected) if each.type in SURFACES or each.is_instancer})


def split_people(selected: list[Object]) -> list[list[Object]]:
    descendants = {each: set(each.children_recursive) for each in selected}
    tops = set(selected).difference(*descendants.values())
    return [[top, *descendants[top].intersection(selected)] for top in by_name(tops)]


def by_name(objects: set[Object]) -> list[Object]:
    # A fixed order, because the same scan and seed must give the same result.
    return sorted(objects, key=lambda each: each.name_full)
