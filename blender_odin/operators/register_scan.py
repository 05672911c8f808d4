"""Register Scan."""

from bpy.types import Context

from ..engine.queue import Step
from ..rig.selection import selected_people
from ..settings import BatchOptions, FitOptions
from .engine_operator import EngineOperator
from .fitting import fitting_step


class RegisterScan(FitOptions, BatchOptions, EngineOperator):
    """Fit a posed armature and body to the selected scan of a person, without rigging the scan itself"""

    bl_idname = "odin.register_scan"
    bl_label = "Register Scan"

    def plan(self, context: Context) -> list[Step]:
        options = self.engine_options(fingers=False, skin=False)
        return [
            fitting_step(self, context, scan, options) for scan in selected_people(context, self.separately)
        ]


CLASSES = (RegisterScan,)
