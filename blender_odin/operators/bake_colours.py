"""Bake Colours to Body."""

from bpy.types import Context

from ..baking.body import bake_body, rebuilt_scan
from ..baking.game import hide_meshes
from ..baking.maps import material_with_maps
from ..rig.body import MATERIAL
from ..rig.editing import editable
from ..rig.members import active_rig, body_of
from ..rig.scan_link import fitted_scan
from ..rig.selection import selected_with
from ..scene.editing import colour_viewport, select_only, show
from ..scene.source import Reference
from ..settings import BakeOptions
from ..work import Work
from .gradual import GradualOperator


class BakeColours(BakeOptions, GradualOperator):
    """Bake the scan's colours, normals and roughness onto the body's UVs"""

    bl_idname = "odin.bake_colours"
    bl_label = "Bake Colours to Body"
    needs_rig = True

    def work(self, context: Context) -> Work[None]:
        rig = editable(active_rig(context))
        scan = selected_with(context, rig) or rebuilt_scan(rig) or fitted_scan(context, rig)
        # A script may want to select the scan again.
        reference, covering = Reference.to(rig), [each.name for each in scan if self.options.is_invoke]
        maps = yield from bake_body(context, rig, scan, self.resolution)
        rig = reference.find(context)
        body = body_of(rig)
        if (earlier := body.active_material) and earlier.name != MATERIAL and not earlier.library:
            # It may hold the user's work, which saving the file would now drop.
            earlier.use_fake_user = True
        body.active_material = material_with_maps(body.name, maps)
        hide_meshes(context, rig)
        for each in [each for each in context.view_layer.objects if each.name in covering]:
            show(each, False)
        show(body, True)
        if not (context.active_object and context.active_object.visible_get()):
            select_only(context, [body])
        colour_viewport(context, "TEXTURE")


CLASSES = (BakeColours,)
