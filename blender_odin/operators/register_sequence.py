"""Register Sequence."""

from pathlib import Path

import bpy
import numpy as np
from bpy.props import StringProperty
from bpy.types import Context, Event, Object

from ..animation.figure import Figure
from ..animation.keys import key_clip
from ..arrays import Arrays, transform
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..rig.record import DOUBTFUL
from ..scene.geometry import read_scan
from ..scene.selection import selected_people
from ..settings import FitOptions, SequenceOptions
from .base import OdinOperator, Status
from .engine_operator import EngineOperator
from .load_result import rig_of_result

LISTED = 8


class RegisterSequence(FitOptions, SequenceOptions, EngineOperator):
    """Fit one animated rig to the selected scans of one person, a frame each in the order of their names"""

    bl_idname = "odin.register_sequence"
    bl_label = "Register Sequence"

    directory: StringProperty(
        name="Folder",
        description="Scan files, in place of the selection",
        subtype="DIR_PATH",
        options={"SKIP_SAVE"},
    )

    def plan(self, context: Context) -> list[Step]:
        folder = Path(bpy.path.abspath(self.directory)).absolute() if self.directory else None
        if folder and not folder.is_dir():
            raise UserError(f'"{folder}" is not a folder.')
        scans = [] if folder else selected_people(context, separately=True)
        if len(scans) == 1:
            raise UserError("Select two or more scans of one person, each an object of its own.")
        arrays = {
            f"{key}{index}": values
            for index, scan in enumerate(scans)
            for key, values in read_scan(context, scan).items()
        }
        options = self.engine_options(fingers=False, skin=False)
        names = [scan[0].name for scan in scans]

        def write(context: Context, result: Arrays) -> list[Object]:
            first = str(result["clip_names"][0])
            known = bool(options["unit"] or options["height_m"])
            rig, _ = rig_of_result(context, folder.name if folder else first, result, known)
            from_world = Figure.of(rig).from_armature @ np.linalg.inv(np.array(rig.matrix_world, np.float64))
            pelvis_m = transform(from_world, result["clip_pelvis_world"])
            key_clip(
                context,
                rig,
                f"{rig.name} Sequence",
                result["clip_poses"],
                pelvis_m,
                context.scene.frame_start,
                self.frame_step,
            )
            self.report_frames(result)
            return [rig]

        settings = {"options": options, "names": names, "folder": str(folder) if folder else None}
        return [Step("Sequence", Request("register_sequence", settings, arrays), write)]

    def report_frames(self, result: Arrays) -> None:
        doubtful = result["clip_names"][result["clip_confidence"] < DOUBTFUL].tolist()
        if doubtful:
            more = f" and {len(doubtful) - LISTED} more" if doubtful[LISTED:] else ""
            self.report({"WARNING"}, f"Check the fit of {', '.join(doubtful[:LISTED])}{more}.")
        else:
            self.report({"INFO"}, f"Fitted {len(result['clip_names'])} scans.")


class ChooseSequenceFolder(OdinOperator):
    """Fit one animated rig to a folder of scans of one person, a frame each in the order of their names"""

    bl_idname = "odin.choose_sequence_folder"
    bl_label = "Register Folder"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    directory: StringProperty(name="Folder", subtype="DIR_PATH")

    @classmethod
    def require(cls, context: Context) -> None:
        RegisterSequence.require(context)

    def invoke(self, context: Context, event: Event) -> Status:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Context) -> Status:
        # An operator of its own, because the file browser would run that one blocking, with no progress.
        try:
            bpy.ops.odin.register_sequence("INVOKE_DEFAULT", True, directory=self.directory)  # type: ignore[attr-defined]
        except RuntimeError as error:
            return self.refuse(UserError(str(error).removeprefix("Error: ").strip()))
        return {"FINISHED"}


CLASSES = (RegisterSequence, ChooseSequenceFolder)
