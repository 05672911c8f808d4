"""Rig Scan."""

from typing import Any

from bpy.types import Context, Object

from ..arrays import Array
from ..engine.queue import Step
from ..rig.members import members
from ..rig.record import Record, is_rig
from ..rig.scale import stated_size
from ..rig.selection import selected_people
from ..rig.skeleton import Skeleton
from ..scene.geometry import signature
from ..settings import BatchOptions, RigOptions
from .engine_operator import EngineOperator
from .fitting import fitting_step
from .refitting import RefitOptions


class RigScan(RefitOptions, BatchOptions, RigOptions, EngineOperator):
    """Bind a copy of the selected scan to a fitted armature, registering it first if needed"""

    bl_idname = "odin.rig_scan"
    bl_label = "Rig Scan"

    def plan(self, context: Context) -> list[Step]:
        return [self.step(context, scan) for scan in selected_people(context, self.separately)]

    def step(self, context: Context, scan: list[Object]) -> Step:
        rig = _fitted_rig(context, scan)
        options = (
            self.options_for(rig, self.fingers, skin=True, panel_counts=True)
            if rig
            else self.engine_options(self.fingers, skin=True)
        )
        start = _start(rig, options) if rig else None
        # A rig that is bound or animated holds the user's work, so it is left as it is.
        into = rig if rig and not (members(rig, "scan") or rig.animation_data or rig.library) else None
        return fitting_step(
            self, context, scan, options, start=start, into=into, keep_volume=self.keep_volume
        )


def _start(rig: Object, options: dict[str, Any]) -> Record | Array:
    """The rig's fit as it is, unless the options ask for another size or for fewer joints."""
    record = Record.load(rig)
    holds = stated_size(rig).items() <= options.items() and options["fingers"] >= record.has_fingers
    return record if holds else Skeleton.of(record).joint_frames()


def _fitted_rig(context: Context, scan: list[Object]) -> Object | None:
    """A rig that was fitted to this scan as it stands: a selected one, or else the last by name."""
    current = signature(context, scan)
    rigs = [each for each in context.view_layer.objects if is_rig(each)]
    fitted = [rig for rig in rigs if Record.load(rig).scan_signature == current]
    return max(fitted, key=lambda rig: (rig.select_get(), rig.name), default=None)


CLASSES = (RigScan,)
