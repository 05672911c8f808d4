"""Register Sequence."""

from pathlib import Path

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Object

from ..animation.clips import draft_clip, play_clip
from ..animation.joints import Joints
from ..answers import SequenceAnswer
from ..arrays import Arrays, transform
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..rig.build import RigDraft, new_rig
from ..rig.record import DOUBTFUL
from ..rig.selection import selected_people
from ..scene.geometry import read_scan
from ..settings import FitOptions, SequenceOptions, knows_size
from ..work import Progress, Work, complete
from .base import Status
from .engine_operator import EngineOperator
from .load_result import draft_without_scan
from .up_axis import UpAxis

LISTED = 8


class SequenceOperator(FitOptions, SequenceOptions, UpAxis, EngineOperator):
    directory: StringProperty(
        name="Folder",
        description="Scan files, in place of the selection",
        subtype="DIR_PATH",
        options={"HIDDEN", "SKIP_SAVE"},
    )

    def work(self, context: Context) -> Work[None]:
        folder = Path(bpy.path.abspath(self.directory)).absolute() if self.directory else None
        if folder and not folder.is_dir():
            raise UserError(f'"{folder}" is not a folder.')
        scans = [] if folder else selected_people(context, separately=True)
        if len(scans) == 1:
            raise UserError("Select two or more scans of one person, each an object of its own.")
        options, names = self.engine_options(fingers=False, skin=False), [scan[0].name for scan in scans]
        arrays: Arrays = {}
        for index, scan in enumerate(scans):
            yield Progress("Reading the scans", index / len(scans))
            arrays |= {f"{key}{index}": values for key, values in read_scan(context, scan).items()}

        def prepare(context: Context, result: SequenceAnswer) -> Work[tuple[RigDraft, SequenceAnswer]]:
            result = self.in_the_scene(context.scene, result) if folder else result
            name = folder.name if folder else str(result["clip_names"][0])
            return (yield from draft_without_scan(name, result, knows_size(options))), result

        def write(context: Context, drafts: tuple[RigDraft, SequenceAnswer]) -> list[Object]:
            fit, result = drafts
            rig = new_rig(context, fit.record.scan_names[0], fit)
            pelvis_m = transform(Joints.of(rig).from_armature, result["clip_pelvis_world"] - fit.origin)
            timing = context.scene.frame_start, self.frame_step
            action = complete(
                draft_clip(rig, f"{rig.name} Sequence", result["clip_poses"], pelvis_m, *timing)
            )
            play_clip(context, rig, action)
            self.report_frames(result)
            return [rig]

        settings = {"options": options, "names": names, "folder": str(folder) if folder else None}
        request = Request("register_sequence", settings, arrays)
        yield from self.carry_out(context, [Step("Sequence", request, write, prepare)])

    def report_frames(self, result: SequenceAnswer) -> None:
        doubtful = result["clip_names"][result["clip_confidence"] < DOUBTFUL].tolist()
        if doubtful:
            more = f" and {len(doubtful) - LISTED} more" if doubtful[LISTED:] else ""
            self.report({"WARNING"}, f"Check the fit of {', '.join(doubtful[:LISTED])}{more}.")
        else:
            self.report({"INFO"}, f"Fitted {len(result['clip_names'])} scans.")


class RegisterSequence(SequenceOperator):
    """Fit one animated rig to the selected scans of one person, a frame each in the order of their names"""

    bl_idname = "odin.register_sequence"
    bl_label = "Register Sequence"


class ChooseSequenceFolder(SequenceOperator):
    """Fit one animated rig to a folder of scans of one person, a frame each in the order of their names"""

    bl_idname = "odin.choose_sequence_folder"
    bl_label = "Register Folder"
    frames_result = True

    def invoke(self, context: Context, event: Event) -> Status:
        self.take_settings(context)
        self.offer_automatic_up()
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


CLASSES = (RegisterSequence, ChooseSequenceFolder)
