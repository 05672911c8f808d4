"""Export Character."""

from typing import Any

from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event

from ..exporting.character import export_character
from ..exporting.targets import TARGETS, ExportOptions
from ..rig.members import active_rig
from ..work import Work
from .base import Status
from .formats import ExportsFormats, format_property
from .gradual import GradualOperator


class ExportCharacter(ExportsFormats, GradualOperator):
    """Export the rig, all that it moves and its clips, as Unity, Unreal or Godot expects them"""

    bl_idname = "odin.export_character"
    bl_label = "Export Character"
    bl_options = set()  # noqa: RUF012
    needs_rig = True

    filter_glob: StringProperty(default="*.fbx;*.glb;*.gltf", options={"HIDDEN"})
    target: EnumProperty(
        name="Target", items=[(name, target.label, target.description) for name, target in TARGETS.items()]
    )
    filename_ext: format_property({".fbx": "FBX", ".glb": "glTF Binary", ".gltf": "glTF Separate"})
    bone_names: EnumProperty(
        name="Bone Names",
        items=[
            ("TARGET", "As Target", "Those that the target maps to its humanoid skeleton"),
            ("SMPL", "SMPL", "pelvis, left_hip, and so on, as in Blender"),
            ("MIXAMO", "Mixamo", "mixamorig:Hips, mixamorig:LeftUpLeg, and so on"),
            ("UNREAL", "Mannequin", "pelvis, thigh_l, and so on, as on Unreal's mannequin"),
        ],
    )
    volume_bones: BoolProperty(
        name="Volume Bones",
        description="Keep the bones that stop joints from collapsing. "
        "Only for a character that plays no clips but those in this file",
    )
    animation: BoolProperty(name="Animation", description="Include the rig's animation", default=True)
    clips: EnumProperty(
        name="Clips",
        items=[
            ("ALL", "All", "Each of the rig's actions, under its name"),
            ("PLAYING", "Playing", "Only what the rig plays now"),
        ],
    )
    in_place: BoolProperty(
        name="In Place",
        description="Remove the travel over the floor. Otherwise it is on the root bone, as root motion",
    )
    corrections: BoolProperty(
        name="Corrections",
        description="Keep the shape keys that ODin drives by the pose, as morph targets that the clips play",
        default=True,
    )
    shown_target = ""

    def invoke(self, context: Context, event: Event) -> Status:  # type: ignore[override]
        self.shown_target = self.target
        self.filename_ext = self.shown_format = TARGETS[self.target].suffix
        return super().invoke(context, event)

    def check(self, context: Any) -> bool:  # type: ignore[override]
        """Choosing another target chooses its format."""
        if self.shown_target not in ("", self.target):
            self.filename_ext = TARGETS[self.target].suffix
        self.shown_target = self.target
        return super().check(context)

    def work(self, context: Context) -> Work[None]:
        path, target = self.path(), TARGETS[self.target]
        options = ExportOptions(
            target,
            naming=target.naming if self.bone_names == "TARGET" else self.bone_names,
            clips=self.clips if self.animation else "NONE",
            in_place=self.in_place,
            volume_bones=self.volume_bones,
            corrections=self.corrections,
        )
        warnings = yield from export_character(context, active_rig(context), path, options)
        self.report({"INFO"}, f'Exported "{path.name}".')
        for warning in warnings:
            self.report({"WARNING"}, warning)


CLASSES = (ExportCharacter,)
