"""Make Game Character."""

from bpy.types import Context

from ..arrays import Arrays
from ..baking.game import GameOptions, make_game_character, rigged_scan
from ..engine.job import Request
from ..engine.queue import ask
from ..preferences import preferences
from ..rig.editing import editable
from ..rig.members import active_rig
from ..scene.editing import colour_viewport
from ..scene.meshes import mesh_in
from ..settings import BakeOptions, BudgetOptions
from ..work import Work
from .gradual import GradualOperator


class MakeGameCharacter(BudgetOptions, BakeOptions, GradualOperator):
    """Turn the rigged scan, cloud or splats into one closed, light mesh with one material, on the same rig"""

    bl_idname = "odin.make_game_character"
    bl_label = "Make Game Character"
    needs_rig = True

    def work(self, context: Context) -> Work[None]:
        rig = editable(active_rig(context))
        options = GameOptions(self.triangles, self.resolution, self.levels)

        def engine(cloud: Arrays) -> Work[Arrays]:
            return ask(self, Request("close_cloud", preferences().own_files(), cloud))

        yield from make_game_character(context, rig, rigged_scan(context, rig), options, engine)
        colour_viewport(context, "TEXTURE")
        made = context.view_layer.objects.active
        self.report({"INFO"}, f'Made "{made.name}" of {len(mesh_in(made).loop_triangles):,} triangles.')


CLASSES = (MakeGameCharacter,)
