"""Rig Scan."""

from typing import Any

from bpy.types import Context, Object

from ..arrays import Array
from ..engine.queue import Step
from ..rig.members import members
from ..rig.people import company_of
from ..rig.record import Record, is_rig
from ..rig.scale import stated_size
from ..rig.selection import selected_people
from ..rig.skeleton import Skeleton
from ..scene.geometry import signature
from ..settings import BatchOptions, RigOptions
from ..work import Work
from .engine_operator import EngineOperator
from .fitting import Earlier, fitting_step
from .refitting import RefitOptions


class RigScan(RefitOptions, BatchOptions, RigOptions, EngineOperator):
    """Turn the selected scan of a person into a closed, rigged character. The scan itself is kept"""

    bl_idname = "odin.rig_scan"
    bl_label = "Rig Scan"

    def work(self, context: Context) -> Work[None]:
        steps = []
        for scan in selected_people(context, self.separately):
            for rig in _fitted_rigs(context, scan) or [None]:
                steps.append((yield from self.step(context, scan, rig)))
        yield from self.carry_out(context, steps)

    def step(self, context: Context, scan: list[Object], rig: Object | None) -> Work[Step]:
        if rig is None:
            return fitting_step(
                self, context, scan, self.engine_options(self.fingers, True), self.keep_volume
            )
        options = self.options_for(rig, self.fingers, skin=True, panel_counts=True)
        # A rig that is bound or animated holds the user's work, so it is left as it is.
        is_free = not (members(rig, "scan") or rig.animation_data or rig.library)
        start = _start(rig, options)
        earlier = Earlier(rig, start, is_free, keeps_pose=start is None)
        return fitting_step(self, context, scan, options, self.keep_volume, earlier)


def _start(rig: Object, options: dict[str, Any]) -> Array | None:
    """The rig's fit is bound as it is, unless the options ask for another size or for fewer joints."""
    record = Record.load(rig)
    holds = stated_size(rig).items() <= options.items() and options["fingers"] >= record.has_fingers
    return None if holds else Skeleton.of(record).joint_frames()


def _fitted_rigs(context: Context, scan: list[Object]) -> list[Object]:
    """The rigs of the people in this scan as it stands: with a selected one, or else the last by name."""
    rigs = [each for each in context.view_layer.objects if is_rig(each)]
    current = signature(context, scan) if rigs else None
    fitted = [rig for rig in rigs if Record.load(rig).scan_signature == current]
    return company_of(context, max(fitted, key=lambda rig: (rig.select_get(), rig.name))) if fitted else []


CLASSES = (RigScan,)
