"""Add Pin."""

import numpy as np
from bpy.props import EnumProperty
from bpy.types import Context

from ..rig.editing import editable
from ..rig.members import active_rig
from ..rig.pins import pin_joint, pin_spot
from ..scene.editing import select_only, set_mode
from .base import OdinOperator
from .joint_items import JOINT_ITEMS


class AddPin(OdinOperator):
    """Add an Empty on a joint or on the body. Move it to where that belongs on the scan, and press Refine"""

    bl_idname = "odin.add_pin"
    bl_label = "Add Pin"
    needs_rig = True

    at: EnumProperty(
        name="At",
        items=[
            ("CURSOR", "Body at the 3D Cursor", "The spot of the body that is nearest to the 3D cursor", 0),
            *JOINT_ITEMS,
        ],
    )

    def run(self, context: Context) -> None:
        rig = editable(active_rig(context))
        set_mode(context, "OBJECT")
        cursor = np.array(context.scene.cursor.location)
        pin = pin_spot(context, rig, cursor) if self.at == "CURSOR" else pin_joint(context, rig, self.at)
        select_only(context, [pin])


CLASSES = (AddPin,)
