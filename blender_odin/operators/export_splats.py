"""Export Splats."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper

from ..animation.sampling import animated_frames
from ..engine.job import Request
from ..engine.queue import ask
from ..errors import UserError
from ..exporting.splats import posed_splats, splat_parts
from ..rig.members import active_rig
from ..scene.source import Reference
from ..work import Progress, Work
from .gradual import GradualOperator


class ExportSplats(ExportHelper, GradualOperator):
    """Save the active rig's Gaussian splats as they now stand, or in every frame, as standard PLY"""

    bl_idname = "odin.export_splats"
    bl_label = "Export Splats"
    bl_options = set()  # noqa: RUF012
    filename_ext = ".ply"

    filepath: StringProperty(name="File Path", subtype="FILE_PATH")
    filter_glob: StringProperty(default="*.ply", options={"HIDDEN"})
    animation: BoolProperty(
        name="Animation", description="A file for each frame, with its number in the name"
    )
    replace_frames: BoolProperty(
        name="Replace Frames",
        description="Write over numbered files that are there already",
        options={"SKIP_SAVE"},
    )

    @classmethod
    def require(cls, context: Context) -> None:
        super().require(context)
        splat_parts(active_rig(context))

    def work(self, context: Context) -> Work[None]:
        reference, paths = Reference.to(active_rig(context)), self._paths(context)
        for place, (frame, path) in enumerate(paths.items()):
            yield Progress("Posing the splats", place / len(paths))
            splats = posed_splats(context, reference.find(context), frame)
            yield from ask(self, Request("export_splats", {"path": str(path)}, splats), place, len(paths))
        more = f" and {len(paths) - 1} frames before it" if len(paths) > 1 else ""
        self.report({"INFO"}, f'Exported "{path.name}"{more}.')

    def _paths(self, context: Context) -> dict[int | None, Path]:
        path, rig = Path(bpy.path.abspath(self.filepath)).absolute(), active_rig(context)
        if path.suffix.lower() != self.filename_ext:
            raise UserError(f'"{path.name}" must end in {self.filename_ext}.')
        if not self.animation:
            return {None: path}
        if not (frames := animated_frames(context, rig)):
            raise UserError(f'"{rig.name}" has no animation. Turn Animation off to export its pose.')
        paths: dict[int | None, Path] = {frame: path.with_stem(f"{path.stem}_{frame:04}") for frame in frames}
        # The file browser has asked only about the name without a number.
        if not self.replace_frames and (taken := next(filter(Path.exists, paths.values()), None)):
            raise UserError(f'"{taken.name}" exists. Choose another name, or turn Replace Frames on.')
        return paths


CLASSES = (ExportSplats,)
