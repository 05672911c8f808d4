"""Add Controls, and the switch between FK and IK."""

from typing import Any

from bpy.props import EnumProperty
from bpy.types import Context, Object

from ..animation.controls import add_controls
from ..animation.limbs import LIMBS, Limb, controlled_limbs, need_controls
from ..animation.snapping import switch
from ..animation.widgets import dress
from ..errors import UserError
from ..rig.bones import own_bone_names
from ..rig.editing import editable
from ..rig.members import active_rig
from ..rig.record import Record
from .base import OdinOperator


def limb_property() -> Any:
    items = [("ALL", "All", ""), *((limb.name.upper(), limb.label, "") for limb in LIMBS)]
    return EnumProperty(name="Limb", items=items)


def chosen_limbs(rig: Object, choice: str) -> list[Limb]:
    if limbs := [limb for limb in controlled_limbs(rig) if choice in ("ALL", limb.name.upper())]:
        return limbs
    raise UserError(f'"{rig.name}" has no controls yet. Use Add Controls first.')


class AddControls(OdinOperator):
    """Add IK for the arms and legs, a roll for each foot, and shapes and colours for the bones"""

    bl_idname = "odin.add_controls"
    bl_label = "Add Controls"
    needs_rig = True

    def run(self, context: Context) -> None:
        rig = editable(active_rig(context))
        need_controls(rig, controlled_limbs(rig))
        new = [limb for limb in LIMBS if rig.get(limb.switch) is None]
        if taken := [name for limb in new for name in limb.controls(rig) if name in rig.pose.bones]:
            raise UserError(f'"{rig.name}" has a bone named "{taken[0]}" already. Rename it first.')
        with own_bone_names(rig):
            add_controls(context, rig)
            dress(rig, Record.load(rig).joint_names)


class SwitchLimb(OdinOperator):
    """Switch between FK and IK. The limb stays as it is, and the other controls snap to it"""

    bl_idname = "odin.switch_limb"
    bl_label = "Switch FK/IK"
    needs_rig = True

    limb: limb_property()
    mode: EnumProperty(name="Mode", items=[("IK", "IK", ""), ("FK", "FK", "")])

    def run(self, context: Context) -> None:
        rig = active_rig(context)
        limbs, to_ik = chosen_limbs(rig, self.limb), self.mode == "IK"
        switch(context, rig, [limb for limb in limbs if rig[limb.switch] != float(to_ik)], to_ik)


CLASSES = (AddControls, SwitchLimb)
