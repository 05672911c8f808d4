"""Import Motion and Retarget Motion."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Object
from bpy_extras.io_utils import ImportHelper

from ..animation.figure import Figure
from ..animation.keys import key_clip
from ..animation.sampling import read_take, scene_rate
from ..arrays import Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..exporting.motion import animated_frames
from ..rig.members import active_rig
from ..scene.source import Reference
from .engine_operator import EngineOperator


def animatable(rig: Object) -> Object:
    if rig.library:
        raise UserError(f'"{rig.name}" is linked from another file. Make a library override to animate it.')
    return rig


class ImportMotion(ImportHelper, EngineOperator):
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
            ("FILE", "As in File", "Keep the file's heights, scaled to this body"),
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
            "rate": None if self.use_file_rate else scene_rate(context),
        }

        def write(context: Context, clip: Arrays) -> list[Object]:
            rig, rate, render = reference.find(context), float(clip["rate"]), context.scene.render
            key_clip(context, rig, path.stem, clip["poses"], clip["pelvis_m"], context.scene.frame_start)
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

        return [Step(path.name, Request("import_motion", options, Figure.of(rig).arrays()), write)]


class RetargetMotion(EngineOperator):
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

    def plan(self, context: Context) -> list[Step]:
        rig = animatable(active_rig(context))
        reference = Reference.to(rig)
        source = source_armature(context)
        frames = animated_frames(context, source)
        take, arrays = read_take(context, source, frames)
        start = frames[0] if frames else context.scene.frame_current

        def write(context: Context, clip: Arrays) -> list[Object]:
            rig = reference.find(context)
            key_clip(context, rig, f"{take['name']} Retargeted", clip["poses"], clip["pelvis_m"], start)
            return [rig]

        options = {"take": take, "on_floor": self.on_floor}
        return [
            Step(take["name"], Request("retarget_motion", options, arrays | Figure.of(rig).arrays()), write)
        ]


def source_armature(context: Context) -> Object:
    rig = active_rig(context)
    others = [each for each in context.selected_objects if each.type == "ARMATURE" and each != rig]
    if len(others) != 1:
        raise UserError("Select one animated armature, then the ODin rig.")
    return others[0]


CLASSES = (ImportMotion, RetargetMotion)
