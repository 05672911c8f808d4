"""Bake Colours to Body's second half, which the second Blender runs."""

from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from ..arrays import Array, read, transform
from ..errors import UserError
from ..scene.colours import linear_from_srgb
from ..scene.editing import link
from ..scene.meshes import add_colours, mesh_in
from ..work import Progress, Work
from .clouds import Cloud, read_cloud
from .rays import bake_maps, prepare_sources
from .splat_texels import draw_splats

DISTANCES = "distances.npy"
"""From each of the body's vertices to the scan when it was fitted. Only sent if the scan has changed."""
FITTED_PLACE = "fitted_place"
REACH_M = 0.04
"""How far outside and inside the skin the scan is looked for."""
MOST_DRIFT_M = 0.005
"""How much farther from the scan than at the fit a quarter of the skin may be: a centimetre's move."""
CLOUD_SUBDIVISIONS = 2


def bake_onto_body(
    context: Context, folder: Path, body_name: str, size: int, units_per_metre: float
) -> Work[None]:
    body = context.scene.objects[body_name]
    copies = [each for each in context.scene.objects if each != body]
    sources = [each for each in copies if mesh_in(each).polygons] or copies
    context.view_layer.update()
    if (folder / DISTANCES).exists():
        yield Progress("Finding the scan", 0.05)
        _put_on_body(context, body, sources, np.load(folder / DISTANCES), MOST_DRIFT_M * units_per_metre)
    retouch, from_cloud = None, not mesh_in(sources[0]).polygons
    if from_cloud:
        yield Progress("Colouring the body", 0.1)
        to_metres = np.diag([*[1 / units_per_metre] * 3, 1])
        cloud = yield from read_cloud([(mesh_in(each), to_metres @ _place(each, body)) for each in sources])
        sources = [_coloured_body(context, body, cloud, units_per_metre)]
        if cloud.splats:
            retouch = partial(draw_splats, mesh_in(body), 1 / units_per_metre, cloud.splats, REACH_M)
    prepare_sources(sources)
    yield from bake_maps(
        context, folder, body, sources, size, REACH_M * units_per_metre, retouch=retouch, flat=from_cloud
    )


def _put_on_body(
    context: Context, body: Object, sources: list[Object], fitted: Array, most_drift: float
) -> None:
    """Where the scan is now, as after applying its transform, or else where it was fitted."""
    skin = read(mesh_in(body).vertices, "co", 3)
    # The user's modifiers may have changed the body's vertices.
    fitted = fitted if len(fitted) == len(skin) else np.full(len(skin), np.quantile(fitted, 0.75))
    now = [each.matrix_world.copy() for each in sources]
    then = [Matrix(np.reshape(each[FITTED_PLACE], (4, 4)).tolist()) for each in sources]

    def drift_at(places: list[Matrix]) -> float:
        for each, place in zip(sources, places, strict=True):
            each.matrix_world = place
        return float(np.quantile(_distances(body, skin, sources) - fitted, 0.75))

    drifts = [drift_at(now), *([] if now == then else [drift_at(then)])]
    if min(drifts) > most_drift:
        raise UserError("The scan no longer lies on the fitted body. Undo what moved it, or press Refine.")
    for each, place in zip(sources, then if drifts[-1] < drifts[0] else now, strict=True):
        each.matrix_world = place


def _place(source: Object, body: Object) -> Array:
    return np.linalg.inv(np.array(body.matrix_world)) @ np.array(source.matrix_world)


def _distances(body: Object, skin: Array, sources: list[Object]) -> Array:
    distances = []
    for source in sources:
        mesh = mesh_in(source)
        points = transform(_place(source, body), read(mesh.vertices, "co", 3))
        if mesh.polygons:
            triangles = read(mesh.loop_triangles, "vertices", 3, np.int32)
            tree: Any = BVHTree.FromPolygons(points.tolist(), triangles.tolist(), all_triangles=True)
            distances.append([tree.find_nearest(point)[3] for point in skin.tolist()])
        else:
            distances.append(Cloud(points, None, np.arange(len(points))).distances(skin).tolist())
    return np.min(distances, axis=0)


def _coloured_body(context: Context, body: Object, cloud: Cloud, units_per_metre: float) -> Object:
    """Rays miss a point cloud, so a fine copy of the body takes its colours and stands in for it."""
    finer: Any = body.modifiers.new("Finer", "SUBSURF")
    finer.subdivision_type, finer.levels = "SIMPLE", CLOUD_SUBDIVISIONS
    mesh = bpy.data.meshes.new_from_object(body.evaluated_get(context.evaluated_depsgraph_get()))
    body.modifiers.remove(finer)
    add_colours(mesh, linear_from_srgb(cloud.colours_at(read(mesh.vertices, "co", 3) / units_per_metre)))
    mesh.materials.clear()
    return link(context.scene, "Scan", mesh, body.matrix_world)
