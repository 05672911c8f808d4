"""Object > ODin, and the entry in File > Import."""

from bpy.types import Context, Menu

GROUPS = (
    ("register_scan", "refine", "rig_scan", "rebind"),
    ("make_game_character", "bake_colours", "export_character"),
    ("import_motion", "retarget_motion", "lock_contacts", "export_motion", "export_splats"),
    ("register_sequence", "load_result"),
    ("resample", "add_sample_scan"),
)


class ODIN_MT_object(Menu):
    bl_label = "ODin"

    def draw(self, context: Context) -> None:
        # Menus would otherwise call `execute`, which blocks.
        self.layout.operator_context = "INVOKE_DEFAULT"
        for index, group in enumerate(GROUPS):
            if index:
                self.layout.separator()
            for name in group:
                self.layout.operator(f"odin.{name}")


def draw_object_entry(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.menu(ODIN_MT_object.__name__)


def draw_import_entry(menu: Menu, context: Context) -> None:
    menu.layout.operator("odin.import_scan", text="Scan (.ply, .pcd, .xyz, .pts, .csv, ...)")
