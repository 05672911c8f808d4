"""Giving a rig another fit, with its size, its controls, its sliders and its user's edits kept."""

from typing import Any

import numpy as np
from bpy.types import Context, Object, Operator

from ..animation.controls import reset_controls
from ..animation.limbs import controlled_limbs, limbs_in_ik, need_controls
from ..animation.measuring import MEASUREMENTS, measure
from ..animation.rest_shape import LIFT
from ..animation.shape import reshape
from ..rig.betas import CHANGE, shaped_record
from ..rig.bones import own_bone_names
from ..rig.build import RigDraft, write_rig
from ..rig.members import body_of, members
from ..rig.placing import Stance, in_fitted_space, is_on_its_scan, keeping_edited_bones
from ..rig.record import Record
from ..rig.replacing import Replacement
from ..rig.scale import stated_size
from ..scene.editing import show
from ..settings import FitOptions, knows_size
from .base import OdinOperator


class RefitOptions(FitOptions):
    """The panel's unit and height are for the next scan, which need not be the size of an earlier one."""

    size_is_the_panels = False

    def take_settings(self: Any, context: Context) -> None:
        given = (self.properties.is_property_set(name) for name in ("unit", "height"))
        self.size_is_the_panels = not any(given)
        OdinOperator.take_settings(self, context)

    def options_for(self, rig: Object, fingers: bool, skin: bool, panel_counts: bool) -> dict[str, Any]:
        """With the size that the call states, or else the rig's, or else the panel's if that counts."""
        options, size = self.engine_options(fingers, skin), stated_size(rig)
        if knows_size(options) and not self.size_is_the_panels:
            return options
        return options if panel_counts and not knows_size(size) else options | size


def refit(
    operator: Operator,
    context: Context,
    rig: Object,
    fit: RigDraft,
    replacements: list[Replacement],
    keeps_pose: bool = False,
) -> None:
    """With `keeps_pose`, a rig that was taken off its scan stays where it is, as it is posed."""
    is_reshaped = (shaped_record(rig).betas != Record.load(rig).betas).any()
    if is_reshaped:
        need_controls(rig, controlled_limbs(rig))
    if rig.data.users > 1 + rig.data.use_fake_user:
        # A linked duplicate keeps the bones that its meshes were made for.
        rig.data = rig.data.copy()
    skinned = [each for each in replacements if each.part and each.part.role != "scenery"]
    with own_bone_names(rig):
        is_posed = keeps_pose and (limbs_in_ik(rig) or not is_on_its_scan(context, rig))
        stance = Stance.of(rig) if is_posed else None
        with (
            in_fitted_space(rig, [each.old or each.part.target for each in skinned]),
            keeping_edited_bones(context, rig, fit.record) as kept,
        ):
            kept += write_rig(context, rig, fit, replacements)
            reset_controls(context, rig)
            # These describe the last fit's body.
            *_, measured = (
                body_of(rig).data.pop(name, None) is not None for name in (CHANGE, LIFT, MEASUREMENTS)
            )
            if is_reshaped:
                # A game character is not rebuilt, and has the sliders' shape already.
                reshape(context, rig, np.empty(0), carrying=("scan",))
            if measured:
                measure(rig)
        if stance:
            stance.restore(rig)
    if members(rig, "scan") and not replacements[0].old:
        show(body_of(rig), False)
    if kept:
        names = " and ".join(f'"{each.name}"' for each in kept)
        operator.report({"WARNING"}, f"Any edits that the new fit could not take are hidden, in {names}.")
