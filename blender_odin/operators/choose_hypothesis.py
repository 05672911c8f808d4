"""Flipping between the fits that the engine found."""

from dataclasses import replace

from bpy.props import IntProperty
from bpy.types import Context, Object

from ..animation.clips import plays_a_clip
from ..answers import BodyArrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..preferences import preferences
from ..rig.body import Body
from ..rig.bones import need_joints
from ..rig.build import RigDraft, draft_rig
from ..rig.editing import editable
from ..rig.members import active_rig
from ..rig.record import Record
from ..rig.replacing import Replacement, draft_replacements
from ..scene.source import Reference
from ..work import Work
from .engine_operator import EngineOperator
from .refitting import refit


class ChooseHypothesis(EngineOperator):
    """Give the rig this fit. They are ranked by how much of the scan they explain, not by confidence"""

    bl_idname = "odin.choose_hypothesis"
    bl_label = "Choose Hypothesis"
    needs_rig = True

    index: IntProperty(name="Index", description="0 is the hypothesis that the engine ranks first", min=0)

    def plan(self, context: Context) -> list[Step]:
        rig = editable(active_rig(context))
        need_joints(rig)
        reference, record = Reference.to(rig), replace(Record.load(rig), chosen=self.index)
        if self.index >= len(record.poses):
            raise UserError(f'The hypotheses of "{rig.name}" run from 0 to {len(record.poses) - 1}.')

        def prepare(context: Context, result: BodyArrays) -> Work[tuple[RigDraft, list[Replacement]]]:
            if str(result["body_hash"]) != record.body_hash:
                raise UserError(f'"{reference.name}" was fitted with another body model. Register it again.')
            fit = yield from draft_rig(Body.of_result(result), record, reference.name.removesuffix(" Rig"))
            return fit, (yield from draft_replacements(reference.find(context), [fit.body]))

        def write(context: Context, drafts: tuple[RigDraft, list[Replacement]]) -> list[Object]:
            rig = reference.find(context)
            refit(self, context, rig, *drafts, keeps_pose=plays_a_clip(context, rig))
            return [rig]

        wanted = {"hands": record.has_fingers, "digest": record.body_hash, "betas": record.betas.shape[1]}
        return [Step(rig.name, Request("body", preferences().own_files() | wanted), write, prepare)]


CLASSES = (ChooseHypothesis,)
