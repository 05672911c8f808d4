"""Refine."""

from bpy.types import Context

from ..engine.queue import Step
from ..rig.members import active_rig, members
from ..rig.pose import read_joint_frames
from ..rig.record import Record
from ..rig.selection import scan_of
from ..settings import FitOptions
from .engine_operator import EngineOperator
from .fitting import fitting_step


class Refine(FitOptions, EngineOperator):
    """Fit the rig to its scan again, starting from the pose that it has now. A rigged scan is bound afresh"""

    bl_idname = "odin.refine"
    bl_label = "Refine"
    needs_rig = True

    def plan(self, context: Context) -> list[Step]:
        rig = active_rig(context)
        record = Record.load(rig)
        start = read_joint_frames(rig.evaluated_get(context.evaluated_depsgraph_get()), record.joint_names)
        options = self.engine_options(record.has_fingers, skin=bool(members(rig, "scan")))
        scan = scan_of(context, rig)
        return [
            fitting_step(self, context, scan, options, start=start, into=rig, keep_volume=record.keep_volume)
        ]


CLASSES = (Refine,)
