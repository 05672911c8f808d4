"""Lock Contacts and Bake Action, which rewrite the active rig's action."""

from bpy.props import EnumProperty
from bpy.types import Context, Object

from ..animation.actions import find_curve
from ..animation.contacts import changed_tracks, sampled_arrays, skin_arrays
from ..animation.joints import Joints
from ..animation.limbs import Limb, controlled_limbs, need_controls
from ..animation.revisions import Revision, keyed_frames
from ..animation.sampling import sample_bones, scene_rate
from ..animation.switching import bake_to_fk, bake_to_ik
from ..answers import MotionArrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..rig.editing import animatable
from ..rig.members import active_rig
from ..scene.source import Reference
from ..work import Work
from .controls import chosen_limbs, limb_property
from .engine_operator import EngineOperator
from .gradual import GradualOperator


class LockContacts(EngineOperator):
    """Keep the action's planted feet, hands and knees still and on the floor. The action before is kept"""

    bl_idname = "odin.lock_contacts"
    bl_label = "Lock Contacts"
    needs_rig = True

    def work(self, context: Context) -> Work[None]:
        rig = animatable(active_rig(context))
        reference, joints, frames = Reference.to(rig), Joints.of(rig), keyed_frames(rig)
        need_controls(rig, _limbs_using_ik(rig))
        action_uid, name = rig.animation_data.action.session_uid, rig.animation_data.action.name
        bones = [rig.pose.bones[joints.bones[0]].parent.name, *joints.bones]
        before = yield from sample_bones(
            context, rig, bones, frames, lambda posed, _: sampled_arrays(joints, posed)
        )

        def prepare(context: Context, after: MotionArrays) -> Work[Revision]:
            rig = reference.find(context)
            if keyed_frames(rig) != frames or rig.animation_data.action.session_uid != action_uid:
                raise UserError(f'"{name}" was changed while ODin worked.')
            revision, in_ik = Revision.of(rig), _limbs_using_ik(rig)
            solved = {joint for limb in in_ik for joint in limb.posed_joints(rig)}
            yield from revision.write((yield from changed_tracks(rig, joints, before, after, always=solved)))
            if in_ik:
                revision.set_switches(in_ik, 0.0)
                yield from bake_to_ik(context, revision, in_ik)
            return revision

        def write(context: Context, revision: Revision) -> list[Object]:
            revision.play(context, reference.find(context), self.bl_label)
            self.report({"INFO"}, f'Locked the contacts of "{revision.action.name}".')
            return []

        arrays = (
            joints.arrays()
            | skin_arrays(rig, joints)
            | {key: before[key] for key in ("rotations", "pelvis_m")}
        )
        request = Request("lock_contacts", {"rate": scene_rate(context)}, arrays)
        yield from self.carry_out(context, [Step(name, request, write, prepare)])


def _limbs_using_ik(rig: Object) -> list[Limb]:
    """In any frame of the action."""

    def uses_ik(limb: Limb) -> bool:
        curve = find_curve(rig, f'["{limb.switch}"]')
        return bool(rig[limb.switch] or (curve and any(key.co.y for key in curve.keyframe_points)))

    return list(filter(uses_ik, controlled_limbs(rig)))


class BakeAction(GradualOperator):
    """Key the whole action on the IK controls, or on the joints. The action before is kept"""

    bl_idname = "odin.bake_action"
    bl_label = "Bake Action"
    needs_rig = True

    limb: limb_property()
    mode: EnumProperty(name="To", items=[("IK", "IK", ""), ("FK", "FK", "")])

    def work(self, context: Context) -> Work[None]:
        rig = animatable(active_rig(context))
        limbs = chosen_limbs(rig, self.limb)
        need_controls(rig, limbs)
        revision = Revision.of(rig)
        yield from (bake_to_ik if self.mode == "IK" else bake_to_fk)(context, revision, limbs)
        revision.play(context, rig, f"Bake to {self.mode}")


CLASSES = (LockContacts, BakeAction)
