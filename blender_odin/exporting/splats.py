"""A rig's splats as Blender now poses them, for the engine to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Context, Object, Scene

from ..arrays import Array, Arrays, read, release_memory, transform
from ..errors import UserError
from ..rig.members import members
from ..rig.parts import Stamp
from ..rig.scan_link import fitted_places
from ..scene.editing import spare_scene, temporary_data
from ..scene.layers import read_integers
from ..scene.meshes import mesh_in
from ..scene.scans import OWN_ORIGIN_PAST_SIZES, middle_and_size
from ..scene.splats import has_splats, read_splats
from ..scene.stitching import SOURCE
from ..splats.binding import AXES, size_of
from ..splats.nodes import PREVIEW, PROBES, SOLIDS, add_step, find_modifier


def splat_parts(rig: Object) -> list[Object]:
    """The person's, and those of any scenery, which stay still."""
    parts = [each for each in members(rig, "scan") + members(rig, "scenery") if each.type == "MESH"]
    if parts := [each for each in parts if has_splats(each.data) and mesh_in(each).vertices]:
        return parts
    raise UserError(f'"{rig.name}" has no rigged splats. Import them with Import Scan, and click Rig Scan.')


def posed_splats(context: Context, rig: Object, frame: int | None) -> Arrays:
    """In the order and the axes of the file that they came from. With no frame, in the pose as it stands."""
    parts = splat_parts(rig)
    splats, from_world = [], _file_from_world(rig, parts[0])
    with spare_scene() as spare:
        # Another scene would replace an unkeyed pose by the action's, and this one must keep its frame.
        scene, spare.frame_current = context.scene if frame is None else spare, frame or 0
        for part in parts:
            probed, world_from_part = _probed(scene, part)
            if not (size := size_of(to_file := from_world @ world_from_part)):
                raise UserError(f'"{part.name}" or its rig is scaled to zero along an axis.')
            # After the probing, so that the harmonics do not add to its peak.
            splats.append(own := read_splats(part.data))
            own["splat_log_scales"] += np.log(size)
            own["points"] = transform(to_file, probed[0])
            own["axes"] = ((probed[1:] - probed[0]) @ to_file[:3, :3].T.astype(np.float32)).swapaxes(0, 1)
    pieces = np.hstack([np.full(len(mesh_in(each).vertices), _piece(each)) for each in parts])
    order = np.lexsort([np.hstack([read_integers(mesh_in(each), SOURCE) for each in parts]), pieces])
    return splats[0] if len(parts) == 1 and (np.diff(order) == 1).all() else _joined(splats, order)


def _joined(splats: list[Arrays], order: Array) -> Arrays:
    """Scans of a lower degree get zeros for the harmonics that they lack."""
    rows = np.split(np.argsort(order), np.cumsum([len(each["points"]) for each in splats]))
    joined = {}
    for key in list(splats[0]):
        joined[key] = np.zeros((len(order), *max(each[key].shape[1:] for each in splats)), np.float32)
        for own, each in zip(rows, splats, strict=False):
            values = each.pop(key)
            joined[key][(own, *map(slice, values.shape[1:]))] = values
    return joined


def _piece(part: Object) -> int:
    return stamp.piece if (stamp := Stamp.on(part)) else 0


@contextmanager
def _undrawn(part: Object) -> Iterator[None]:
    """Copying the part has Blender evaluate it again, and drawing a million splats takes half a gigabyte."""
    modifiers = [find_modifier(part, kind) for kind in (PREVIEW, PROBES, SOLIDS)]
    shown = [modifier for modifier in modifiers if modifier and modifier.show_viewport]
    try:
        for modifier in shown:
            modifier.show_viewport = False
        yield
    finally:
        for modifier in shown:
            modifier.show_viewport = True


def _probed(scene: Scene, part: Object) -> tuple[Array, Array]:
    """(3, splats, 3): each centre and the ends of its two axes. And their matrix to the world."""
    probed = np.empty((3, len(mesh_in(part).vertices), 3), np.float32)
    release_memory()
    with _undrawn(part), temporary_data():
        copy = part.copy()
        copy.hide_viewport, step = False, add_step(copy)
        scene.collection.objects.link(copy)
        for points, axis in zip(probed, ("", *AXES), strict=True):
            step.default_value = axis
            scene.view_layers[0].update()
            shown = copy.evaluated_get(scene.view_layers[0].depsgraph)
            positions: Any = mesh_in(shown).attributes["position"]
            if len(positions.data) != len(points):
                raise UserError(f'A modifier of "{part.name}" adds or removes splats. Turn it off to export.')
            points[:] = read(positions.data, "vector", 3)
        return probed, np.array(shown.matrix_world, np.float64)


def _file_from_world(rig: Object, part: Object) -> Array:
    """Undoes how the scan's object stood, but not the origin of its own that a distant scan is given."""
    place = (fitted_places(rig) or [np.eye(4)])[0].copy()
    _, size = middle_and_size(read(mesh_in(part).vertices, "co", 3))
    if np.linalg.norm(place[:3, 3]) > OWN_ORIGIN_PAST_SIZES * size:
        place[:3, 3] = 0
    return np.linalg.inv(place)
