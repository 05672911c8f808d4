"""Flipping between the fits that the engine found."""

from dataclasses import replace

from bpy.props import IntProperty
from bpy.types import Context, Object

from ..animation.controls import reset_controls
from ..arrays import Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..preferences import preferences
from ..rig.body import Body
from ..rig.build import RigDraft, draft_rig, write_rig
from ..rig.editing import editable
from ..rig.members import active_rig
from ..rig.record import Record
from ..scene.source import Reference
from ..work import Work
from .engine_operator import EngineOperator


class ChooseHypothesis(EngineOperator):
    """Give the rig the pose and shape of this hypothesis"""

    bl_idname = "odin.choose_hypothesis"
    bl_label = "Choose Hypothesis"
    needs_rig = True

    index: IntProperty(name="Index", description="0 is the hypothesis that the engine ranks first", min=0)

    def plan(self, context: Context) -> list[Step]:
        rig = editable(active_rig(context))
        reference, record = Reference.to(rig), replace(Record.load(rig), chosen=self.index)
        if self.index >= len(record.poses):
            raise UserError(f'The hypotheses of "{rig.name}" run from 0 to {len(record.poses) - 1}.')

        def prepare(context: Context, result: Arrays) -> Work[RigDraft]:
            if str(result["body_hash"]) != record.body_hash:
                raise UserError(f'"{reference.name}" was fitted with another body model. Register it again.')
            return draft_rig(Body.of_result(result), record)

        def write(context: Context, fit: RigDraft) -> list[Object]:
            rig = write_rig(context, reference.find(context), fit)
            reset_controls(context, rig)
            return [rig]

        wanted = {"hands": record.has_fingers, "digest": record.body_hash, "betas": record.betas.shape[1]}
        return [Step(rig.name, Request("body", preferences().own_files() | wanted), write, prepare)]


CLASSES = (ChooseHypothesis,)
