"""Export Motion."""

from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context

from ..animation.joints import Joints
from ..animation.sampling import animated_frames, sample_bones, scene_rate
from ..arrays import Array, Arrays
from ..engine.job import Request
from ..engine.queue import ask
from ..rig.members import active_rig
from ..work import Work
from .formats import ExportsFormats, format_property
from .gradual import GradualOperator


class ExportMotion(ExportsFormats, GradualOperator):
    """Save the active rig's animation, IK included, as AMASS (.npz) or .smpl"""

    bl_idname = "odin.export_motion"
    bl_label = "Export Motion"
    bl_options = set()  # noqa: RUF012
    needs_rig = True

    filter_glob: StringProperty(default="*.npz;*.smpl", options={"HIDDEN"})
    filename_ext: format_property({".npz": "AMASS", ".smpl": "SMPL Codec"})
    model: EnumProperty(
        name="Model",
        items=[
            ("AUTO", "Automatic", "The rig's own model, or SMPL-X for the built-in body"),
            ("SMPL", "SMPL", "24 joints"),
            ("SMPLH", "SMPL-H", "52 joints"),
            ("SMPLX", "SMPL-X", "55 joints"),
        ],
    )
    animation: BoolProperty(
        name="Animation", description="Every frame. Otherwise only the pose as it stands", default=True
    )
    use_scene_rate: BoolProperty(
        name="Use Scene's Rate",
        description="Otherwise a .npz is resampled to a multiple of 30 a second, as the SMPL add-ons need",
    )

    def work(self, context: Context) -> Work[None]:
        rig, path = active_rig(context), self.path()
        joints, frames = Joints.of(rig), animated_frames(context, rig) if self.animation else None

        def as_parameters(bones: Array, placement: Array) -> Arrays:
            rotations, pelvis_m = joints.pose_of(bones)
            return {"rotations": rotations, "pelvis_m": pelvis_m}

        motion = yield from sample_bones(context, rig, joints.bones, frames, as_parameters)
        model = None if self.model == "AUTO" else self.model.lower()
        options = {"path": str(path), "model": model, "rate": scene_rate(context)}
        options["use_scene_rate"] = self.use_scene_rate
        yield from ask(self, Request("export_motion", options, joints.arrays() | motion))
        self.report({"INFO"}, f'Exported "{path.name}".')


CLASSES = (ExportMotion,)
