"""Skin weights as an engine needs them: on the exported bones alone, and at most four to a vertex."""

from collections import defaultdict
from typing import Any

import bpy
from bpy.types import Context

from ..scene.editing import select_only
from .bones import Bones

INFLUENCES = 4


def bind_rigidly(target: Any, bone: str) -> None:
    """A skinned hat arrives alike in every engine, which a mesh under a bone does not."""
    target.vertex_groups.clear()
    target.vertex_groups.new(name=bone).add(range(len(target.data.vertices)), 1, "REPLACE")


def bind_to_exported_bones(context: Context, target: Any, bones: Bones) -> None:
    groups, names = target.vertex_groups, dict(zip(bones.names, bones.exported_names, strict=True))
    _fold_volume_bones(target, bones)
    for group in [group for group in groups if group.name not in names]:
        groups.remove(group)
    for group in groups:
        group.lock_weight = False
    if groups:
        select_only(context, [target])
        bpy.ops.object.vertex_group_clean(group_select_mode="ALL", limit=0)
        bpy.ops.object.vertex_group_limit_total(group_select_mode="ALL", limit=INFLUENCES)
        bpy.ops.object.vertex_group_normalize_all(group_select_mode="ALL", lock_active=False)
    # In two steps, because one bone's new name may be another's old one.
    renamed = [(group, names[group.name]) for group in groups]
    for index, (group, _) in enumerate(renamed):
        group.name = f" {index}"
    for group, name in renamed:
        group.name = name
    if loose := [vertex.index for vertex in target.data.vertices if not vertex.groups]:
        root = bones.exported_names[0]
        (groups.get(root) or groups.new(name=root)).add(loose, 1, "REPLACE")


def _fold_volume_bones(target: Any, bones: Bones) -> None:
    """A volume bone turns half as far as its joint, so its skin goes half to that and half to the parent."""
    groups = target.vertex_groups
    takers = {
        groups[volume].index: [groups.get(name) or groups.new(name=name) for name in names]
        for volume, *names in bones.folded.tolist()
        if volume in groups
    }
    vertices_by_share = defaultdict(list)
    for vertex in target.data.vertices if takers else ():
        for share in vertex.groups:
            if share.group in takers:
                vertices_by_share[share.group, share.weight].append(vertex.index)
    for (volume, weight), vertices in vertices_by_share.items():
        for taker in takers[volume]:
            taker.add(vertices, weight / 2, "ADD")
