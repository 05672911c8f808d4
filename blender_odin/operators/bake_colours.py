"""Bake Colours."""

from bpy.types import Context

from ..baking.bake import bake_colours
from ..rig.editing import editable
from ..rig.members import active_rig, body_of
from ..rig.selection import scan_of
from ..scene.editing import colour_viewport, show
from ..scene.materials import coloured_by, packed_image
from ..scene.source import Reference
from ..settings import BakeOptions
from ..work import Work
from .gradual import GradualOperator


class BakeColours(BakeOptions, GradualOperator):
    """Bake the scan's texture or colours onto the body's UVs, which makes a light, textured character"""

    bl_idname = "odin.bake_colours"
    bl_label = "Bake Colours to Body"
    needs_rig = True

    def work(self, context: Context) -> Work[None]:
        rig = editable(active_rig(context))
        reference = Reference.to(rig)
        png = yield from bake_colours(context, rig, scan_of(context, rig), self.resolution)
        body = body_of(reference.find(context))
        image = packed_image(f"{body.name} Colour", png)
        body.active_material = coloured_by(body.name, "ShaderNodeTexImage", image=image)
        show(body, True)
        colour_viewport(context, "TEXTURE")


CLASSES = (BakeColours,)
