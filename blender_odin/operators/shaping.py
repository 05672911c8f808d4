"""The shape sliders, Reset Shape and Measure."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.props import FloatProperty, FloatVectorProperty
from bpy.types import Context, Event, Object

from ..animation.measuring import MEASUREMENTS, measure
from ..animation.rest_shape import beta_names, shape_keys
from ..animation.shape import reshape
from ..arrays import Array
from ..rig.body import BETA_LIMIT
from ..rig.bones import own_bone_names
from ..rig.editing import editable
from ..rig.members import active_rig, body_of, members
from ..rig.record import Record
from .base import OdinOperator, Status

SLIDERS = 10
"""As many as SMPL's own tools show."""


def change_shape(context: Context, rig: Object, betas: Array | None) -> None:
    with own_bone_names(editable(rig)):
        reshape(context, rig, betas)
        if body_of(rig).data.get(MEASUREMENTS):
            measure(rig)


def get_sliders(rig: Object) -> list[float]:
    keys = next(map(shape_keys, members(rig, "body")), {})
    return [keys[name].value if name in keys else 0.0 for name in beta_names(SLIDERS)]


def set_sliders(rig: Object, betas: Sequence[float]) -> None:
    change_shape(bpy.context, rig, np.array(betas))


class ResetShape(OdinOperator):
    """Go back to the shape that was fitted to the scan"""

    bl_idname = "odin.reset_shape"
    bl_label = "Reset Shape"
    needs_rig = True

    @classmethod
    def register(cls) -> None:
        bpy.types.Object.odin_shape = FloatVectorProperty(  # type: ignore[attr-defined, func-returns-value]
            name="Shape",
            description="A main direction in which bodies differ, in standard deviations",
            size=SLIDERS,
            min=-BETA_LIMIT,
            max=BETA_LIMIT,
            soft_min=-4,
            soft_max=4,
            get=get_sliders,
            set=set_sliders,
            # Bones cannot change their rest pose from frame to frame.
            options=set(),
        )

    @classmethod
    def unregister(cls) -> None:
        del bpy.types.Object.odin_shape  # type: ignore[attr-defined]

    def run(self, context: Context) -> None:
        change_shape(context, active_rig(context), None)


class Measure(OdinOperator):
    """Measure the height, and the girths of the chest, waist and hips"""

    bl_idname = "odin.measure"
    bl_label = "Measure"
    needs_rig = True

    stated_height: FloatProperty(
        name="Height (m)",
        description="The person's standing height, needed where the scan's unit is unknown",
        min=0,
        max=2.6,
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Context, event: Event) -> Status:
        if Record.load(active_rig(context)).size_is_known:
            return self.execute(context)
        return context.window_manager.invoke_props_dialog(self)

    def run(self, context: Context) -> None:
        with own_bone_names(rig := editable(active_rig(context))):
            measure(rig, self.stated_height)
        # Closing a dialog redraws nothing.
        if context.area:
            context.area.tag_redraw()


CLASSES = (ResetShape, Measure)
