"""A rig's mesh as it is at rest, with its other modifiers applied and chosen shape keys kept apart."""

from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Context, Mesh, Object

from ..arrays import Array, read, write
from ..errors import UserError
from ..rig.body import DISTANCE_LAYER, is_odins_key
from ..rig.correctives import is_driven
from ..rig.members import ROLE
from ..scene.copying import undeformed_copy


@dataclass(frozen=True)
class RestMesh:
    mesh: Mesh
    shifts: dict[str, Array]
    """How far each key that was kept apart moves each vertex."""

    def add_keys_to(self, target: Object, originals: list[Any]) -> None:
        """`target` holds the mesh. Each key gets the value and the range of its original."""
        rest = read(self.mesh.vertices, "co", 3)
        if originals:
            target.shape_key_add(name="Basis", from_mix=False)
        for original in originals:
            key = target.shape_key_add(name=original.name, from_mix=False)
            write(key.points, "co", rest + self.shifts[original.name])
            key.slider_min, key.slider_max = -10, original.slider_max
            key.slider_min, key.value = original.slider_min, 0 if original.mute else original.value


def is_cloud(source: Any) -> bool:
    return bool(source.get(ROLE)) and not source.data.polygons


def correction_keys(source: Object) -> list[Any]:
    """ODin's keys that only hold in some pose, with bones and drivers that an engine lacks."""
    keys = _relative_keys(source) if source.get(ROLE) else []
    return [key for key in keys if is_driven(key.name) or key.name == "Volume"]


def own_keys(source: Object) -> list[Any]:
    """The user's."""
    return [key for key in _relative_keys(source) if not (source.get(ROLE) and is_odins_key(key.name))]


def _relative_keys(source: Any) -> list[Any]:
    keys = source.data.shape_keys
    return keys.key_blocks[1:] if keys and keys.use_relative else []


def rest_mesh(context: Context, source: Object, apart: list[Any]) -> RestMesh:
    """Corrections are off, and the keys that are not `apart` are mixed in. Call it in a scratch scene."""
    copy: Any = undeformed_copy(context.scene, source)
    blocks: Any = {}
    if is_cloud(source):
        # They only draw the points.
        copy.modifiers.clear()
    if source.data.shape_keys:  # type: ignore[union-attr]
        copy.data, copy.show_only_shape_key = copy.data.copy(), False
        copy.data.shape_keys.animation_data_clear()
        blocks = copy.data.shape_keys.key_blocks
    for key in (*correction_keys(source), *apart):
        block = blocks[key.name]
        block.slider_min, block.slider_max, block.value, block.mute = -10, 10, 0, False
    depsgraph = context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(
        copy.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    rest, shifts = read(mesh.vertices, "co", 3), {}
    for key in apart:
        blocks[key.name].value = 1
        moved = read(copy.evaluated_get(context.evaluated_depsgraph_get()).data.vertices, "co", 3)
        if len(moved) != len(rest):
            raise UserError(
                f'The modifiers of "{source.name}" give other vertices under its shape key "{key.name}". '
                "Turn off those that merge or remove vertices."
            )
        blocks[key.name].value, shifts[key.name] = 0, moved - rest
    bpy.data.objects.remove(copy)
    if source.get(ROLE) == "body" and DISTANCE_LAYER in mesh.color_attributes:
        mesh.color_attributes.remove(mesh.color_attributes[DISTANCE_LAYER])
    return RestMesh(mesh, shifts)
