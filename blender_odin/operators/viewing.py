"""Switches for what the viewport shows of a rig."""

from bpy.props import EnumProperty
from bpy.types import Context, Object, SpaceView3D

from ..baking.levels import LEVEL
from ..errors import UserError
from ..rig.members import Role, active_rig, body_of, members
from ..rig.scan_link import scan_in_view
from ..scene.editing import colour_viewport, select_only, show
from .base import OdinOperator

LAYERS = [
    ("SOURCE", "Scan", ""),
    ("BODY", "Body", ""),
    ("RIGGED", "Rigged", ""),
    ("SCENERY", "Scenery", ""),
    ("GAME", "Game", ""),
]
_ROLES: dict[str, Role] = {"BODY": "body", "RIGGED": "scan", "SCENERY": "scenery", "GAME": "game"}


def objects_in(context: Context, rig: Object, layer: str) -> list[Object]:
    if layer == "SOURCE":
        return scan_in_view(context, rig)
    return [each for each in members(rig, _ROLES[layer]) if not each.get(LEVEL)]


def is_shown(objects: list[Object]) -> bool:
    return any(each.visible_get() for each in objects)


def shows_distances(context: Context) -> bool:
    return isinstance(context.space_data, SpaceView3D) and context.space_data.shading.color_type == "VERTEX"


class ToggleLayer(OdinOperator):
    """Show or hide this, in the viewport and in renders"""

    bl_idname = "odin.toggle_layer"
    bl_label = "Show or Hide"
    needs_rig = True

    layer: EnumProperty(name="Layer", items=LAYERS)

    def run(self, context: Context) -> None:
        rig = active_rig(context)
        objects = objects_in(context, rig, self.layer)
        visible = not is_shown(objects)
        if context.active_object in objects:
            select_only(context, [rig])
        for each in objects:
            show(each, visible)


class ToggleDistances(OdinOperator):
    """Colour the body by its distance from the scan: blue on it, yellow at 1.5 cm, red at 3 cm or more"""

    bl_idname = "odin.toggle_distances"
    bl_label = "Distance Map"
    needs_rig = True

    def run(self, context: Context) -> None:
        if not isinstance(context.space_data, SpaceView3D):
            raise UserError("The distance map is shown in a 3D viewport.")
        rig, turning_on = active_rig(context), not shows_distances(context)
        context.space_data.shading.type = "SOLID"
        colour_viewport(context, "VERTEX" if turning_on else "MATERIAL")
        if turning_on:
            show(body_of(rig), True)


CLASSES = (ToggleLayer, ToggleDistances)
