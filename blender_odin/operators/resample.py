"""Resample."""

from typing import Any

from bpy.types import Context, Object

from ..arrays import Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..rig.selection import selected_people
from ..scene.geometry import read_scan
from ..scene.scans import add_scan
from ..scene.source import Source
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
    request = Request("resample", options, read_scan(context, scan, with_colours=True))
    source = Source.of(context, scan)

    def write_cloud(context: Context, cloud: Arrays) -> list[Object]:
        source.find(context)
        return [add_scan(context, f"{source.name} Resampled", cloud)]

    return Step(source.name, request, write_cloud)


CLASSES = (Resample,)
