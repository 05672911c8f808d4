"""Set Pose, Pose Hands and Naturalise."""

from bpy.props import EnumProperty
from bpy.types import Context, Object, OperatorProperties

from ..animation import poses
from ..animation.hands import CURLS, pose_hand
from ..animation.joints import BODY_JOINTS, Joints
from ..animation.keys import auto_key
from ..animation.snapping import in_fk, need_pose_position
from ..answers import NaturalPoseArrays
from ..engine.job import Request
from ..engine.queue import Step
from ..rig.bones import ROOT, own_bone_names
from ..rig.editing import animatable
from ..rig.members import active_rig
from ..rig.record import Record
from ..scene.source import Reference
from ..settings import NaturaliseOptions
from .base import OdinOperator
from .engine_operator import EngineOperator

POSES = {
    "REST": ("Rest", "The T pose that the rig was built in", poses.rest),
    "SCANNED": ("Scanned", "Put the rig back on its scan, in the fitted pose", poses.scanned),
    "MIRROR": ("Mirror", "Swap left and right", poses.mirrored),
    "UPRIGHT": (
        "Stand Upright",
        "Keep the pose, and stand it on the ground at the origin, facing -Y",
        poses.upright,
    ),
}


class SetPose(OdinOperator):
    bl_idname = "odin.set_pose"
    bl_label = "Set Pose"
    needs_rig = True

    pose: EnumProperty(name="Pose", items=[(key, label, tip) for key, (label, tip, _) in POSES.items()])

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        return POSES[properties.pose][1]

    def run(self, context: Context) -> None:
        rig = animatable(active_rig(context))
        with own_bone_names(rig), in_fk(context, rig, [ROOT, *Record.load(rig).joint_names]):
            POSES[self.pose][2](context, rig)


class PoseHands(OdinOperator):
    """Give the fingers a preset pose"""

    bl_idname = "odin.pose_hands"
    bl_label = "Pose Hands"
    needs_rig = True

    preset: EnumProperty(name="Preset", items=[(key, key.replace("_", " ").title(), "") for key in CURLS])
    side: EnumProperty(name="Side", items=[(side.upper(), side, "") for side in ("Both", "Left", "Right")])

    def run(self, context: Context) -> None:
        rig = animatable(active_rig(context))
        with own_bone_names(rig):
            for side in ("left", "right") if self.side == "BOTH" else (self.side.lower(),):
                auto_key(context, rig, pose_hand(rig, side, self.preset))


class Naturalise(NaturaliseOptions, EngineOperator):
    """Pull the pose toward those that people take, while pinned hands and feet stay put"""

    bl_idname = "odin.naturalise"
    bl_label = "Naturalise"
    needs_rig = True

    def plan(self, context: Context) -> list[Step]:
        rig = animatable(active_rig(context))
        need_pose_position(rig)
        reference, joints = Reference.to(rig), Joints.of(rig)
        rotations, pelvis_m = poses.shown_rotations(context, rig, joints)
        ends = ["wrist"] * self.pin_hands + ["ankle"] * self.pin_feet
        options = {
            "strength": self.strength,
            "pinned": [f"{side}_{end}" for side in ("left", "right") for end in ends],
        }

        def write(context: Context, result: NaturalPoseArrays) -> list[Object]:
            rig = reference.find(context)
            with own_bone_names(rig), in_fk(context, rig, joints.names[:BODY_JOINTS]):
                poses.write_rotations(context, rig, joints, result["rotations"], pelvis_m + result["shift_m"])
            return [rig]

        arrays = joints.arrays() | {"rotations": rotations[:BODY_JOINTS]}
        return [Step(rig.name, Request("naturalise", options, arrays), write)]


CLASSES = (SetPose, PoseHands, Naturalise)
