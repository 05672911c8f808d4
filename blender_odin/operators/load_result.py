"""Load Result."""

from pathlib import Path

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Object
from bpy_extras.io_utils import ImportHelper

from ..answers import FitAnswer, LoadedAnswer
from ..engine.job import Request
from ..engine.queue import Step
from ..preferences import preferences
from ..rig.body import Body
from ..rig.build import RigDraft, draft_rig, new_rig
from ..rig.character import CharacterDraft, Scan, draft_character
from ..rig.members import body_of
from ..rig.record import Record, is_bound
from ..scene.editing import show
from ..work import Work
from .base import Status
from .engine_operator import EngineOperator
from .outcome import report_fit
from .up_axis import UpAxis


class LoadResult(ImportHelper, UpAxis, EngineOperator):
    """Build a rig from a file that `odin register` saved"""

    bl_idname = "odin.load_result"
    bl_label = "Load Result"
    frames_result = True

    filepath: StringProperty(name="File Path", subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})

    def invoke(self, context: Context, event: Event) -> Status:  # type: ignore[override]
        self.offer_automatic_up()
        return super().invoke(context, event)

    def plan(self, context: Context) -> list[Step]:
        path = Path(bpy.path.abspath(self.filepath))

        def prepare(context: Context, result: LoadedAnswer) -> Work[tuple[RigDraft, CharacterDraft | None]]:
            result = self.in_the_scene(context.scene, result)
            fit = yield from draft_without_scan(path.stem, result, bool(result["size_is_known"]))
            if not is_bound(result):
                return fit, None
            return fit, (yield from draft_character(result, Scan(path.stem), fit.skeleton))

        def write(context: Context, drafts: tuple[RigDraft, CharacterDraft | None]) -> list[Object]:
            fit, character = drafts
            rig = new_rig(context, path.stem, fit, character.parts if character else None)
            show(body_of(rig), not character)
            report_fit(self, path.stem, fit.record, character)
            return [rig]

        settings = {"path": str(path.absolute()), "files": preferences().own_files()}
        return [Step(path.name, Request("load_result", settings), write, prepare)]


def draft_without_scan(name: str, result: FitAnswer, size_is_known: bool) -> Work[RigDraft]:
    """A rig whose scan is not in the scene."""
    record = Record.of_result(
        result, scan_names=[name], scan_signature="", keep_volume=False, size_is_known=size_is_known
    )
    return draft_rig(Body.of_result(result), record)


CLASSES = (LoadResult,)
