"""A rig's splats as Blender now poses them, for the engine to write."""

from typing import Any

import numpy as np
from bpy.types import Context, Object, Scene

from ..arrays import Array, Arrays, read, transform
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
from .binding import size_of
from .nodes import PREVIEW, PROBES, SOLIDS, add_probes, find_modifier


def splat_parts(rig: Object) -> list[Object]:
    """The person's, and those of any scenery, which stay still."""
    parts = [each for each in members(rig, "scan") + members(rig, "scenery") if each.type == "MESH"]
    if parts := [each for each in parts if has_splats(each.data) and mesh_in(each).vertices]:
        return parts
    raise UserError(f'"{rig.name}" has no rigged splats. Import them with Import Scan, and click Rig Scan.')


def posed_splats(context: Context, rig: Object, frame: int | None) -> Arrays:
    """In the order and the axes of the file that they came from. With no frame, in the pose as it stands."""
    parts = splat_parts(rig)
    with spare_scene() as spare:
        probed = [_probed(context.scene if frame is None else spare, part, frame) for part in parts]
    from_world = _file_from_world(rig, probed[0][0])
    splats = [_in_file(part, points, from_world) for part, points in zip(parts, probed, strict=True)]
    terms = max(each["splat_harmonics"].shape[1] for each in splats)
    pieces = np.hstack([np.full(len(mesh_in(each).vertices), _piece(each)) for each in parts])
    order = np.lexsort([np.hstack([read_integers(mesh_in(each), SOURCE) for each in parts]), pieces])
    rows = np.split(np.argsort(order), np.cumsum([len(each["points"]) for each in splats]))
    joined = {}
    for key, first in list(splats[0].items()):
        shape = (terms, 3) if key == "splat_harmonics" else first.shape[1:]
        joined[key] = np.zeros((len(order), *shape), np.float32)
        for own, each in zip(rows, splats, strict=False):
            values = each.pop(key)
            joined[key][(own, *map(slice, values.shape[1:]))] = values
    return joined


def _piece(part: Object) -> int:
    return stamp.piece if (stamp := Stamp.on(part)) else 0


def _probed(scene: Scene, part: Object, frame: int | None) -> Array:
    """(3, splats, 3) in the world: each centre, and the ends of its two axes."""
    with temporary_data():
        copy = part.copy()
        for modifier in filter(None, [find_modifier(copy, kind) for kind in (PREVIEW, PROBES, SOLIDS)]):
            copy.modifiers.remove(modifier)
        add_probes(copy)
        copy.hide_viewport = False
        scene.collection.objects.link(copy)
        if frame is not None:
            scene.frame_set(frame)
        scene.view_layers[0].update()
        shown = copy.evaluated_get(scene.view_layers[0].depsgraph)
        positions: Any = mesh_in(shown).attributes["position"]
        if len(positions.data) != 3 * len(mesh_in(part).vertices):
            raise UserError(f'A modifier of "{part.name}" adds or removes splats. Turn it off to export.')
        points = read(positions.data, "vector", 3)
        return transform(np.array(shown.matrix_world, np.float64), points).reshape(3, -1, 3)


def _file_from_world(rig: Object, points: Array) -> Array:
    """Undoes how the scan's object stood, but not the origin of its own that a distant scan is given."""
    place = (fitted_places(rig) or [np.eye(4)])[0].copy()
    if np.linalg.norm(place[:3, 3]) > OWN_ORIGIN_PAST_SIZES * middle_and_size(points)[1]:
        place[:3, 3] = 0
    return np.linalg.inv(place)


def _in_file(part: Object, probed: Array, from_world: Array) -> Arrays:
    size = size_of(from_world @ np.array(part.matrix_world))
    if not size:
        raise UserError(f'"{part.name}" or its rig is scaled to zero along an axis.')
    splats = read_splats(part.data)
    splats["splat_log_scales"] += np.log(size)
    axes = ((probed[1:] - probed[0]) @ from_world[:3, :3].T).swapaxes(0, 1)
    return splats | {"points": transform(from_world, probed[0]), "axes": axes.astype(np.float32)}
