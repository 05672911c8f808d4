"""File > Import > Scan."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, CollectionProperty, StringProperty
from bpy.types import Context, Event, FileHandler, Object, OperatorFileListElement
from bpy_extras.io_utils import ImportHelper, poll_file_object_drop
from mathutils import Matrix

from ..arrays import Arrays
from ..engine.job import Request
from ..engine.queue import Step
from ..errors import UserError
from ..scene import survey
from ..scene.editing import all_or_nothing
from ..scene.importers import add_texture, import_with_blender
from ..scene.polygons import NO_POLYGONS, Polygons
from ..scene.scans import add_scan, middle_and_size
from ..scene.splats import add_splats
from ..scene.upright import TURNS, up_in_scan
from ..work import Work
from .base import Status
from .engine_operator import EngineOperator
from .up_axis import UpAxis

DROPPED = (
    ".ply",
    ".spz",
    ".las",
    ".laz",
    ".e57",
    ".pcd",
    ".off",
    ".xyz",
    ".pts",
    ".csv",
    ".tsv",
    ".txt",
    ".asc",
)
KNOWN_UP = {".spz": "Y"} | dict.fromkeys((".glb", ".gltf", ".las", ".laz", ".e57"), "Z")
"""In what the engine gives, which has turned glTF already."""
LEFT_TO_BLENDER_WHEN_DROPPED = (".obj", ".stl", ".glb", ".gltf", ".fbx", ".usdz")


class ImportScan(ImportHelper, UpAxis, EngineOperator):
    """Import meshes, point clouds and Gaussian splats with their colours and textures, at any coordinates"""

    bl_idname = "odin.import_scan"
    bl_label = "Import Scan"
    frames_result = True

    filepath: StringProperty(name="File Path", subtype="FILE_PATH", options={"SKIP_SAVE"})
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"})
    files: CollectionProperty(type=OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(
        default=";".join(f"*{suffix}" for suffix in DROPPED + LEFT_TO_BLENDER_WHEN_DROPPED),
        options={"HIDDEN"},
    )
    to_origin: BoolProperty(
        name="Survey to Origin",
        description="Bring a scan that lies over 100,000 units away to the origin, where Blender can draw "
        "and export it exactly. Scans of one site move together",
        default=True,
    )
    columns: StringProperty(
        name="Columns",
        description="Of a text table, the columns of x, y and z, and then of any r, g and b, by title or by "
        "number, such as 2,3,4. Leave empty unless ODin asks",
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Context, event: Event) -> Status:  # type: ignore[override]
        self.offer_automatic_up()
        dropped = self.properties.is_property_set("filepath")
        return self.execute(context) if dropped else super().invoke(context, event)

    def plan(self, context: Context) -> list[Step]:
        names = [file.name for file in self.files if file.name]
        if names:
            return [self.step(Path(bpy.path.abspath(self.directory), name).absolute()) for name in names]
        if not self.filepath:
            raise UserError("Choose one or more scan files.")
        return [self.step(Path(bpy.path.abspath(self.filepath)).absolute())]

    def step(self, path: Path) -> Step:
        def prepare(context: Context, scan: Arrays) -> Work[tuple[Arrays, Polygons]]:
            polygons = Polygons.padded(scan["faces"]) if "faces" in scan else NO_POLYGONS
            return scan, (yield from polygons.with_edges())

        def write(context: Context, drafts: tuple[Arrays, Polygons]) -> list[Object]:
            scan, polygons = drafts
            if scan["for_blender"]:
                try:
                    with all_or_nothing(context):
                        return import_with_blender(context, path)
                except UserError as error:
                    if "points" not in scan:
                        raise
                    self.report({"WARNING"}, f"{error} ODin read its shape and base colour instead.")
            middle, _ = middle_and_size(scan["points"])
            origin = survey.survey_origin(context.scene, middle) if self.to_origin else None
            if origin is None:
                return [add_file_scan(context, path, scan, polygons, self.up_of(path, scan))]
            scan = scan | {"points": scan["points"] - origin}
            added = add_file_scan(context, path, scan, polygons, "Z" if self.up == "AUTO" else self.up)
            added[survey.KEY] = origin.tolist()
            place = ", ".join(f"{value:.0f}" for value in origin)
            self.report({"INFO"}, f'"{added.name}" was moved so that its point ({place}) is at the origin.')
            return [added]

        return Step(path.name, Request("read", {"path": str(path), "columns": self.columns}), write, prepare)

    def up_of(self, path: Path, scan: Arrays) -> str:
        if self.up == "AUTO" and path.suffix.lower() not in KNOWN_UP:
            # Once, so that files which were imported together stay aligned.
            self.up = up_in_scan(scan["points"], "splat_harmonics" in scan)
            if self.up != "Z":
                self.report({"INFO"}, f'"{path.name}" was turned to stand upright.')
        return self.up


def add_file_scan(context: Context, path: Path, scan: Arrays, polygons: Polygons, up: str) -> Object:
    if "uvs" in scan and (scan["image_of_face"] >= 0).all():
        # Exporters would multiply the texture by them.
        scan = {key: values for key, values in scan.items() if key != "colours"}
    added = add_scan(context, path.stem, scan, polygons)
    if "uvs" in scan:
        add_texture(added, scan)
    if "splat_harmonics" in scan:
        add_splats(added.data, scan)
    # Turning the object leaves the file's coordinates, and each splat's rotation and harmonics, as they are.
    turn = TURNS[KNOWN_UP.get(path.suffix.lower(), up)]
    added.matrix_world = Matrix(turn.tolist()).to_4x4() @ added.matrix_basis
    return added


class ODIN_FH_scan(FileHandler):
    bl_label = "Scan (ODin)"
    bl_import_operator = ImportScan.bl_idname
    bl_file_extensions = ";".join(DROPPED)

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return bool(poll_file_object_drop(context))  # type: ignore[func-returns-value]


CLASSES = (ImportScan, ODIN_FH_scan)
