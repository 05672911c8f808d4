"""Load Result."""

from pathlib import Path

import bpy
import numpy as np
from bpy.props import StringProperty
from bpy.types import Context, Object
from bpy_extras.io_utils import ImportHelper

from ..arrays import Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..preferences import preferences
from ..rig.body import Body
from ..rig.build import new_rig, write_rig
from ..rig.members import attach, body_of
from ..rig.record import Record
from ..rig.skeleton import Z_UP_FROM_Y_UP, Skeleton
from ..rig.skin import Skin
from ..scene.editing import add_object, show
from ..scene.meshes import new_mesh, point_radius, show_as_points
from .engine_operator import EngineOperator


class LoadResult(ImportHelper, EngineOperator):
    """Build a rig from a file that `odin register` saved"""

    bl_idname = "odin.load_result"
    bl_label = "Load Result"

    filepath: StringProperty(name="File Path", subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})

    def plan(self, context: Context) -> list[Step]:
        path = Path(bpy.path.abspath(self.filepath))

        def write(context: Context, result: Arrays) -> list[Object]:
            rig, skeleton = rig_of_result(context, path.stem, result, bool(result["size_is_known"]))
            if "scan_weights" in result:
                add_rigged_scan(context, rig, f"{path.stem} Rigged", skeleton, result)
            return [rig]

        settings = {"path": str(path.absolute()), "files": preferences().own_files()}
        return [Step(path.name, Request("load_result", settings), write)]


def rig_of_result(
    context: Context, name: str, result: Arrays, size_is_known: bool
) -> tuple[Object, Skeleton]:
    record = Record.of_result(
        result, scan_names=[name], scan_signature="", keep_volume=False, size_is_known=size_is_known
    )
    rig = new_rig(context, name)
    return rig, write_rig(context, rig, Body.of_result(result), record)


def add_rigged_scan(context: Context, rig: Object, name: str, skeleton: Skeleton, result: Arrays) -> None:
    rest = (result["scan_rest"] - result["rest_joints"][0]) @ Z_UP_FROM_Y_UP.T + skeleton.rest_joints[0]
    scan = add_object(context, name, new_mesh(name, rest, result["scan_faces"]), beside=rig)
    Skin(result["scan_joints"], result["scan_weights"].astype(np.float64)).rounded().write(
        scan, skeleton.names
    )
    attach(scan, rig, "scan")
    if not len(result["scan_faces"]):
        show_as_points(scan, point_radius(rest))
    show(body_of(rig), False)


CLASSES = (LoadResult,)
