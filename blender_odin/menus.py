"""Object > ODin, and the entries in File > Import and in Edit Mode's Mesh menu."""

from bpy.types import Context, Menu

GROUPS = (
    ("register_scan", "add_pin", "refine"),
    ("rig_scan", "select_rebuilt", "rebind"),
    ("make_game_character", "bake_colours", "export_character"),
    ("add_controls", "naturalise", "measure"),
    ("import_motion", "retarget_motion", "lock_contacts", "export_motion", "export_splats"),
    ("register_sequence", "load_result"),
    ("resample", "add_sample_scan"),
)
CHOICES = {"add_pin": "at", "export_character": "target"}
"""Operators that open a submenu, and the option that it chooses."""


class ODIN_MT_object(Menu):
    bl_label = "ODin"

    def draw(self, context: Context) -> None:
        # Menus would otherwise call `execute`, which blocks.
        self.layout.operator_context = "INVOKE_DEFAULT"
        for index, group in enumerate(GROUPS):
            if index:
                self.layout.separator()
            for name in group:
                if name in CHOICES:
                    self.layout.operator_menu_enum(f"odin.{name}", CHOICES[name])
                else:
                    self.layout.operator(f"odin.{name}")


def draw_object_entry(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.menu(ODIN_MT_object.__name__)


def draw_mesh_entry(menu: Menu, context: Context) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator_menu_enum("odin.mark", "kind", text="Mark Selection for ODin")


def draw_import_entry(menu: Menu, context: Context) -> None:
    menu.layout.operator("odin.import_scan", text="Scan (.ply, .obj, .glb, .las, .e57, .spz, ...)")
