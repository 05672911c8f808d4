"""Refine."""

from bpy.types import Context, Object

from ..animation.clips import plays_a_clip
from ..arrays import Array
from ..rig.bones import need_joints
from ..rig.members import active_rig, members
from ..rig.pose import read_joint_frames
from ..rig.record import Record
from ..rig.scan_link import scan_in_view
from ..rig.selection import scan_of
from ..rig.skeleton import Skeleton
from ..work import Work
from .engine_operator import EngineOperator
from .fitting import Earlier, fitting_step
from .refitting import RefitOptions


class Refine(RefitOptions, EngineOperator):
    """Fit the rig to its scan again, starting from the pose that it has now. A rigged scan is bound afresh"""

    bl_idname = "odin.refine"
    bl_label = "Refine"
    needs_rig = True

    def work(self, context: Context) -> Work[None]:
        rig = active_rig(context)
        record, scan = Record.load(rig), scan_of(context, rig)
        options = self.options_for(rig, record.has_fingers, bool(members(rig, "scan")), panel_counts=False)
        # A frame of a clip is no pose that the user has made, and says nothing of the rig's own scan.
        is_own_scan = record.scan_signature and set(scan) <= set(scan_in_view(context, rig))
        if is_own_scan and plays_a_clip(context, rig):
            earlier = Earlier(rig, Skeleton.of(record).joint_frames())
        else:
            earlier = Earlier(rig, _shown_frames(context, rig, record), keeps_pose=False)
        step = yield from fitting_step(self, context, scan, options, record.keep_volume, earlier)
        yield from self.carry_out(context, [step])


def _shown_frames(context: Context, rig: Object, record: Record) -> Array:
    names = need_joints(rig)
    shown = rig.evaluated_get(context.evaluated_depsgraph_get())
    return read_joint_frames(shown, [names[joint] for joint in record.joint_names])


CLASSES = (Refine,)
