"""Bake Colours."""

from bpy.types import Context

from ..baking.bake import bake_colours
from ..rig.members import active_rig, body_of
from ..scene.editing import colour_viewport, show
from ..scene.materials import coloured_by
from ..scene.selection import scan_of
from ..settings import BakeOptions
from .base import OdinOperator
from .fitting import editable


class BakeColours(BakeOptions, OdinOperator):
    """Bake the scan's texture or colours onto the body's UVs, which makes a light, textured character"""

    bl_idname = "odin.bake_colours"
    bl_label = "Bake Colours to Body"
    needs_rig = True

    def run(self, context: Context) -> None:
        rig = editable(active_rig(context))
        body = body_of(rig)
        image = bake_colours(context, rig, scan_of(context, rig), self.resolution)
        body.active_material = coloured_by(body.name, "ShaderNodeTexImage", image=image)
        show(body, True)
        colour_viewport(context, "TEXTURE")


CLASSES = (BakeColours,)
