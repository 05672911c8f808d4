"""Correcting the character: seeing what was rebuilt, and marking what the engine should do otherwise."""

import bpy
import numpy as np
from bpy.props import EnumProperty
from bpy.types import Context, Event, Object

from ..arrays import Array, read, write
from ..errors import UserError
from ..rig.marks import NEVER_CUT, RIGID, SCENERY, mark, scan_vertices
from ..rig.members import active_rig, members
from ..scene.editing import select_only, set_mode, show
from ..scene.layers import read_layers
from ..scene.meshes import mesh_in
from ..scene.polygons import Polygons
from ..scene.stitching import REBUILT
from .base import OdinOperator, Status
from .joint_items import JOINT_ITEMS

KINDS = [
    ("SCENERY", "Scenery", "It stays put, as an object of its own"),
    ("RIGID", "Rigid on a Bone", "It moves as one piece with a bone, as a held thing does"),
    ("NEVER_CUT", "Never Cut", "It is part of the character, and is never cut or replaced"),
    ("NONE", "Automatic", "ODin decides"),
]


class Mark(OdinOperator):
    """Put the selected vertices of a scan, or those under a rigged scan's, in a group that guides rigging"""

    bl_idname = "odin.mark"
    bl_label = "Mark Selection"
    bl_options = set()  # noqa: RUF012

    kind: EnumProperty(name="As", items=KINDS)
    bone: EnumProperty(name="Bone", items=JOINT_ITEMS, default="right_wrist")

    @classmethod
    def require(cls, context: Context) -> None:
        if context.mode != "EDIT_MESH":
            raise UserError("Select part of a scan or of a rigged scan in Edit Mode first.")

    def invoke(self, context: Context, event: Event) -> Status:
        if self.kind == "RIGID" and not self.properties.is_property_set("bone"):
            return context.window_manager.invoke_props_dialog(self)
        return self.execute(context)

    def run(self, context: Context) -> None:
        edited = list(context.objects_in_mode)
        set_mode(context, "OBJECT")
        selections = [(each, _selected_vertices(each)) for each in edited]
        targets = [scan_vertices(context, each, points) for each, points in selections if len(points)]
        if not (count := sum(len(points) for _, points in targets)):
            raise UserError("None of the scan's own vertices is selected.")
        group = {"SCENERY": SCENERY, "NEVER_CUT": NEVER_CUT, "RIGID": f"{RIGID} {self.bone}"}.get(self.kind)
        for scan, points in targets:
            mark(scan, points, group)
        # An undo step made in Edit Mode would hold only the edited mesh, which need not be the scan.
        bpy.ops.ed.undo_push(message=self.bl_label)
        set_mode(context, "EDIT")
        self.report({"INFO"}, f"Marked {count:,} of the scan's vertices, for the next Rig Scan or Rebind.")


def _selected_vertices(target: Object) -> Array:
    return np.flatnonzero(read(mesh_in(target).vertices, "select", 1, bool))


class SelectRebuilt(OdinOperator):
    """Go to Edit Mode with the faces selected that were rebuilt because the scan lacked them"""

    bl_idname = "odin.select_rebuilt"
    bl_label = "Select Rebuilt"
    needs_rig = True

    def run(self, context: Context) -> None:
        rigged = [
            each for each in members(active_rig(context), "scan") if REBUILT in mesh_in(each).attributes
        ]
        if not rigged:
            raise UserError("Nothing of this rig's scan was rebuilt.")
        set_mode(context, "OBJECT")
        for each in rigged:
            show(each, True)
            _select_rebuilt(each)
        select_only(context, rigged)
        context.scene.tool_settings.mesh_select_mode = (False, False, True)
        set_mode(context, "EDIT")


def _select_rebuilt(target: Object) -> None:
    mesh = mesh_in(target)
    (rebuilt,) = read_layers(mesh, lambda name: name == REBUILT)
    polygons = Polygons.of(mesh)
    corners = np.repeat(rebuilt.values[:, 0], polygons.sizes)
    edges = read(mesh.loops, "edge_index", 1, np.int32)[:, 0]
    write(mesh.polygons, "select", rebuilt.values, bool)
    for elements, of_corners in ((mesh.vertices, polygons.vertices), (mesh.edges, edges)):
        write(elements, "select", np.bincount(of_corners[corners], minlength=len(elements)) > 0, bool)


CLASSES = (Mark, SelectRebuilt)
