"""The animator's panels: controls, pose, shape and motion."""

from typing import Any

import bpy
from bpy.types import Context

from ..animation.limbs import controlled_limbs
from ..animation.measuring import MEASUREMENTS, SPREADS
from ..operators.posing import POSES
from ..operators.shaping import SLIDERS
from ..rig.members import active_rig, members
from .base import RigSidebar, Sidebar, draw_settings


class ODIN_PT_pose(RigSidebar):
    bl_label = "Pose"
    bl_order = 30

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_rig(context)
        if not any(limb.rolls_in(rig) for limb in controlled_limbs(rig)):
            layout.operator("odin.add_controls", icon="CON_KINEMATIC")
        column = layout.column(align=True)
        for limb in controlled_limbs(rig):
            row = column.row(align=True)
            row.label(text=limb.label)
            buttons = row.row(align=True)
            for value, mode in enumerate(("FK", "IK")):
                button: Any = buttons.operator(
                    "odin.switch_limb", text=mode, depress=rig[limb.switch] == value
                )
                button.limb, button.mode = limb.name.upper(), mode
        if controlled_limbs(rig):
            row = column.row(align=True)
            row.label(text="Whole Action")
            buttons = row.row(align=True)
            for mode in ("FK", "IK"):
                button = buttons.operator("odin.bake_action", text=f"To {mode}")
                button.limb, button.mode = "ALL", mode
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for key, (label, *_) in POSES.items():
            grid.operator("odin.set_pose", text=label).pose = key
        row = layout.row(align=True)
        row.active = bpy.ops.odin.pose_hands.poll()  # type: ignore[attr-defined]
        for side in ("Left", "Right"):
            row.operator_menu_enum("odin.pose_hands", "preset", text=f"{side} Hand").side = side.upper()
        layout.operator("odin.naturalise", icon="MOD_SMOOTH")
        draw_settings(layout, context, "strength", "pin_hands", "pin_feet")


class ODIN_PT_shape(RigSidebar):
    bl_label = "Shape"
    bl_order = 40
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    def draw(self, context: Context) -> None:
        layout, rig = self.layout, active_rig(context)
        bodies = members(rig, "body")
        column = layout.column(align=True)
        column.enabled = bool(bodies) and bpy.ops.odin.reset_shape.poll()  # type: ignore[attr-defined]
        for index in range(SLIDERS):
            column.prop(rig, "odin_shape", index=index, text=f"Shape {index + 1}", slider=True)
        row = layout.row(align=True)
        row.operator("odin.reset_shape", text="Reset", icon="LOOP_BACK")
        row.operator("odin.measure", icon="DRIVER_DISTANCE")
        column = layout.column(align=True)
        for name, metres in (bodies[0].data.get(MEASUREMENTS, {}) if bodies else {}).items():
            row = column.row()
            row.label(text=name.title())
            spread = bodies[0].data.get(SPREADS, {}).get(name)
            row.label(text=f"{100 * metres:.1f}{f' ± {100 * spread:.1f}' if spread else ''} cm")


class ODIN_PT_motion(Sidebar):
    bl_label = "Motion"
    bl_order = 50

    def draw(self, context: Context) -> None:
        column = self.layout.column(align=True)
        column.operator("odin.import_motion", icon="IMPORT")
        column.operator("odin.retarget_motion", icon="ARMATURE_DATA")
        column.operator("odin.lock_contacts", icon="SNAP_ON")
        column.operator("odin.export_motion", icon="EXPORT")
        column.operator("odin.export_splats", icon="OUTLINER_OB_POINTCLOUD")
        row = self.layout.row(align=True)
        row.operator("odin.register_sequence", icon="SEQUENCE")
        row.operator("odin.choose_sequence_folder", text="", icon="FILE_FOLDER")
        draw_settings(self.layout, context, "frame_step")
        self.layout.operator("odin.load_result", icon="FILE")


CLASSES = (ODIN_PT_pose, ODIN_PT_shape, ODIN_PT_motion)
