"""Resample."""

from typing import Any

import numpy as np
from bpy.types import Context, Object
from mathutils import Matrix

from ..arrays import Array, Arrays, transform
from ..engine.job import Request
from ..engine.queue import Step
from ..rig.selection import selected_people
from ..scene.geometry import read_scan, read_splat_sizes
from ..scene.pieces import pieces
from ..scene.scans import add_scan
from ..scene.source import Source
from ..scene.splats import add_splats, read_splats
from ..settings import ResampleOptions
from .engine_operator import EngineOperator


class Resample(ResampleOptions, EngineOperator):
    """Add a denoised, denser or thinner point cloud of the selection, and leave the selection as it is"""

    bl_idname = "odin.resample"
    bl_label = "Resample"

    def plan(self, context: Context) -> list[Step]:
        size = {"count": self.count} if self.count else {"ratio": self.ratio}
        options = {**size, "drop_strays": self.drop_strays}
        return [resampling_step(context, scan, options) for scan in selected_people(context)]


def resampling_step(context: Context, scan: list[Object], options: dict[str, Any]) -> Step:
    request = Request(
        "resample", options, read_scan(context, scan, with_colours=True) | read_splat_sizes(context, scan)
    )
    source = Source.of(context, scan)

    def write_cloud(context: Context, cloud: Arrays) -> list[Object]:
        name = f"{source.name} Resampled"
        found = [
            (read_splats(piece.data), piece.world_from_local)
            for piece in pieces(context, source.find(context))
        ]
        if len(found) == 1 and found[0][0]:
            return [add_resampled_splats(context, name, cloud, *found[0])]
        return [add_scan(context, name, cloud)]

    return Step(source.name, request, write_cloud)


def add_resampled_splats(
    context: Context, name: str, cloud: Arrays, splats: Arrays, world_from_local: Array
) -> Object:
    """Under the scan's transform, since the splats' own values are in its space."""
    normals = cloud["normals"] @ world_from_local[:3, :3]
    local = {
        "points": transform(np.linalg.inv(world_from_local), cloud["points"]),
        "normals": normals / np.linalg.norm(normals, axis=1, keepdims=True),
    }
    added = add_scan(context, name, cloud | local)
    added.matrix_world = Matrix(world_from_local.tolist()) @ added.matrix_basis
    add_splats(added.data, {key: values[cloud["sources"]] for key, values in splats.items()})
    return added


CLASSES = (Resample,)
