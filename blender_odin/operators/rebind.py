"""Rebind."""

from bpy.types import Context

from ..errors import UserError
from ..rig.members import active_rig, members
from ..rig.record import Record
from ..rig.scan_link import fitted_scan
from ..rig.skeleton import Skeleton
from ..scene.editing import set_mode
from ..scene.geometry import signature
from ..work import Work
from .engine_operator import EngineOperator
from .fitting import Earlier, fitting_step
from .refitting import RefitOptions


class Rebind(RefitOptions, EngineOperator):
    """Build the rigged scan again from the same fit, with the scan's marks as they are now"""

    bl_idname = "odin.rebind"
    bl_label = "Rebind"
    needs_rig = True
    modes = (*EngineOperator.modes, "EDIT_MESH")

    @classmethod
    def require(cls, context: Context) -> None:
        super().require(context)
        if not members(active_rig(context), "scan"):
            raise UserError("This rig has no rigged scan. Press Rig Scan.")

    def work(self, context: Context) -> Work[None]:
        # Marks are made in Edit Mode.
        if context.mode == "EDIT_MESH":
            set_mode(context, "OBJECT")
        rig = active_rig(context)
        record, scan = Record.load(rig), fitted_scan(context, rig)
        options = self.options_for(rig, record.has_fingers, skin=True, panel_counts=False)
        # The fit of a scan that has been edited since may no longer hold.
        unchanged = signature(context, scan) == record.scan_signature
        earlier = Earlier(rig, None if unchanged else Skeleton.of(record).joint_frames())
        step = yield from fitting_step(self, context, scan, options, record.keep_volume, earlier)
        yield from self.carry_out(context, [step])


CLASSES = (Rebind,)
