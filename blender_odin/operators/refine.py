"""Refine."""

import numpy as np
from bpy.types import Context, Object

from ..animation.actions import active_action, channels_of
from ..arrays import Array
from ..engine.queue import Step
from ..rig.bones import need_joints
from ..rig.members import active_rig, members
from ..rig.pose import read_joint_frames
from ..rig.record import Record
from ..rig.scan_link import scan_in_view
from ..rig.selection import scan_of
from ..rig.skeleton import Skeleton
from .engine_operator import EngineOperator
from .fitting import Earlier, fitting_step
from .refitting import RefitOptions


class Refine(RefitOptions, EngineOperator):
    """Fit the rig to its scan again, starting from the pose that it has now. A rigged scan is bound afresh"""

    bl_idname = "odin.refine"
    bl_label = "Refine"
    needs_rig = True

    def plan(self, context: Context) -> list[Step]:
        rig = active_rig(context)
        record, scan = Record.load(rig), scan_of(context, rig)
        options = self.options_for(rig, record.has_fingers, bool(members(rig, "scan")), panel_counts=False)
        earlier = Earlier(rig, _start(context, rig, record, scan))
        return [fitting_step(self, context, scan, options, record.keep_volume, earlier)]


def _start(context: Context, rig: Object, record: Record, scan: list[Object]) -> Array:
    """The pose that the user has made. A frame of a clip is none, and says nothing of the rig's own scan."""
    if record.scan_signature and set(scan) <= set(scan_in_view(context, rig)) and _plays_a_clip(context, rig):
        return Skeleton.of(record).joint_frames()
    names = need_joints(rig)
    shown = rig.evaluated_get(context.evaluated_depsgraph_get())
    return read_joint_frames(shown, [names[joint] for joint in record.joint_names])


def _plays_a_clip(context: Context, rig: Object) -> bool:
    """Whether its bones are keyed over several frames, and are all where those keys put them."""
    action = active_action(rig)
    channels = channels_of(action, rig) if action else None
    curves = [curve for curve in channels.fcurves if curve.is_valid] if channels else []
    curves = [curve for curve in curves if curve.data_path.startswith("pose.bones") and not curve.mute]
    frame = context.scene.frame_current_final
    return any(len(curve.keyframe_points) > 1 for curve in curves) and all(
        np.isclose(
            np.ravel(rig.path_resolve(curve.data_path))[curve.array_index], curve.evaluate(frame), atol=1e-4
        )
        for curve in curves
    )


CLASSES = (Refine,)
