"""Import Motion and Retarget Motion."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Action, Context, Object
from bpy_extras.io_utils import ImportHelper

from ..animation.actions import active_action
from ..animation.clips import draft_clip, play_clip
from ..animation.contacts import skin_arrays
from ..animation.joints import Joints
from ..animation.sampling import animated_frames, read_take, scene_rate
from ..answers import ImportedMotionArrays, MotionArrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..rig.editing import animatable
from ..rig.members import active_rig
from ..scene.source import Reference
from ..work import Work
from .engine_operator import EngineOperator


class _LocksContacts:
    lock_contacts: BoolProperty(
        name="Lock Contacts",
        description="Keep planted feet, hands and knees still and on the floor",
        default=True,
    )


class ImportMotion(ImportHelper, _LocksContacts, EngineOperator):
    """Play an AMASS (.npz), .smpl or BVH file on the active rig, as a new action"""

    bl_idname = "odin.import_motion"
    bl_label = "Import Motion"
    needs_rig = True

    filepath: StringProperty(name="File Path", subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.npz;*.smpl;*.bvh", options={"HIDDEN"})
    up: EnumProperty(
        name="Up",
        items=[
            ("AUTO", "Automatic", "Z for .npz, Y for .smpl, and for BVH as its skeleton stands"),
            ("Y", "Y", ""),
            ("Z", "Z", ""),
        ],
    )
    floor: EnumProperty(
        name="Height",
        items=[
            (
                "AUTO",
                "Automatic",
                "Feet on the floor, unless ODin wrote the file or it is for this very body",
            ),
            ("FEET", "Feet on Floor", "Raise or lower the whole clip until the feet reach the floor"),
            ("FILE", "As in File", "Keep the file's heights, scaled to this body, and lock nothing"),
        ],
    )
    use_file_rate: BoolProperty(
        name="Use File's Rate",
        description="Set the scene's frame rate to the file's. Otherwise the clip is resampled",
    )

    def plan(self, context: Context) -> list[Step]:
        rig, path = animatable(active_rig(context)), Path(bpy.path.abspath(self.filepath))
        reference = Reference.to(rig)
        options = {
            "path": str(path.absolute()),
            "up": None if self.up == "AUTO" else self.up,
            "on_floor": None if self.floor == "AUTO" else self.floor == "FEET",
            "lock_contacts": self.lock_contacts and self.floor != "FILE",
            "use_file_rate": self.use_file_rate,
            "scene_rate": scene_rate(context),
        }

        def prepare(
            context: Context, clip: ImportedMotionArrays
        ) -> Work[tuple[Action, ImportedMotionArrays]]:
            rig, start = reference.find(context), context.scene.frame_start
            return (yield from draft_clip(rig, path.stem, clip["poses"], clip["pelvis_m"], start)), clip

        def write(context: Context, drafts: tuple[Action, ImportedMotionArrays]) -> list[Object]:
            action, clip = drafts
            rig, rate, render = reference.find(context), float(clip["rate"]), context.scene.render
            play_clip(context, rig, action)
            self.report({"INFO"}, f'Imported "{path.name}" as {len(clip["poses"])} frames.')
            if rate and self.use_file_rate:
                render.fps = max(1, round(rate))
                render.fps_base = render.fps / rate
            if not rate and len(clip["poses"]) > 1:
                self.report({"WARNING"}, f'"{path.name}" gives no rate, so it plays at the scene\'s.')
            if clip["lies_down"]:
                self.report(
                    {"WARNING"}, f'The person in "{path.name}" lies down. If that is wrong, change Up.'
                )
            return [rig]

        joints = Joints.of(rig)
        arrays = joints.arrays() | skin_arrays(rig, joints)
        return [Step(path.name, Request("import_motion", options, arrays), write, prepare)]


class RetargetMotion(_LocksContacts, EngineOperator):
    """Copy the motion of the other selected armature, with Mixamo-like or CMU names, to the active rig"""

    bl_idname = "odin.retarget_motion"
    bl_label = "Retarget from Selected"
    needs_rig = True

    on_floor: BoolProperty(
        name="Feet on Floor",
        description="Raise or lower the whole clip until the feet reach the floor",
        default=True,
    )

    @classmethod
    def require(cls, context: Context) -> None:
        super().require(context)
        source_armature(context)

    def work(self, context: Context) -> Work[None]:
        rig, source = animatable(active_rig(context)), source_armature(context)
        reference, joints, frames = Reference.to(rig), Joints.of(rig), animated_frames(context, source)
        start = frames[0] if frames else context.scene.frame_current
        name = f"{(active_action(source) or source).name} Retargeted"
        take, arrays = yield from read_take(context, source, frames)

        def prepare(context: Context, clip: MotionArrays) -> Work[Action]:
            return draft_clip(reference.find(context), name, clip["poses"], clip["pelvis_m"], start)

        def write(context: Context, action: Action) -> list[Object]:
            rig = reference.find(context)
            play_clip(context, rig, action)
            self.report({"INFO"}, f'"{rig.name}" now plays "{action.name}".')
            return [rig]

        options = {
            "take": take,
            "on_floor": self.on_floor,
            "lock_contacts": self.on_floor and self.lock_contacts,
        }
        request = Request("retarget_motion", options, arrays | joints.arrays() | skin_arrays(rig, joints))
        yield from self.carry_out(context, [Step(take["name"], request, write, prepare)])


def source_armature(context: Context) -> Object:
    rig = active_rig(context)
    others = [each for each in context.selected_objects if each.type == "ARMATURE" and each != rig]
    if len(others) != 1:
        raise UserError("Select one animated armature, then the ODin rig.")
    return others[0]


CLASSES = (ImportMotion, RetargetMotion)
