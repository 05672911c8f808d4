"""Register Scan."""

from bpy.types import Context

from ..rig.selection import selected_people
from ..settings import BatchOptions, FitOptions
from ..work import Work
from .engine_operator import EngineOperator
from .fitting import fitting_step


class RegisterScan(FitOptions, BatchOptions, EngineOperator):
    """Fit a posed armature and body to the selected scan of a person, without rigging the scan itself"""

    bl_idname = "odin.register_scan"
    bl_label = "Register Scan"

    def work(self, context: Context) -> Work[None]:
        options, steps = self.engine_options(fingers=False, skin=False), []
        for scan in selected_people(context, self.separately):
            steps.append((yield from fitting_step(self, context, scan, options)))
        yield from self.carry_out(context, steps)


CLASSES = (RegisterScan,)
