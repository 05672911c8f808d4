"""What a window shows: the panels, the menus and the view. Blender as a module draws none of them."""

from types import SimpleNamespace

import bpy
import numpy as np
import pytest

from odin_engine.formats.ply import write_cloud

from .clicks import Click
from .scenes import add_scan, run

LAYOUT = bpy.types.UILayout.bl_rna.functions
NESTED = ("row", "column", "grid_flow")


class Layout:
    """Holds each call to Blender's own description of it, and notes which operators can be clicked."""

    def __init__(self, offered=None):
        self.offered, self.active = {} if offered is None else offered, True

    def __getattr__(self, name):
        def call(*arguments, **options):
            parameters = LAYOUT[name].parameters
            assert set(options) <= set(parameters.keys())
            assert "icon" not in options or options["icon"] in parameters["icon"].enum_items
            if name == "prop":
                assert arguments[1] in arguments[0].bl_rna.properties
            if name.startswith("operator"):
                return self.offer(*arguments)
            nested = Layout(self.offered)
            return (nested, nested) if name == "panel" else nested if name in NESTED else None

        return call

    def offer(self, idname, choice=None):
        operator = getattr(bpy.ops.odin, name := idname.removeprefix("odin."))
        assert not choice or operator.get_rna_type().properties[choice].type == "ENUM"
        # Blender dims a button by itself, but not a menu.
        self.offered[name] = self.active if choice else operator.poll()
        return bpy.context.window_manager.operator_properties_last(idname)


def offered_by(*draws):
    layout = Layout()
    for draw in draws:
        draw(SimpleNamespace(layout=layout), bpy.context)
    return layout.offered


def sidebar(add_on):
    panels = [each for each in add_on.classes() if issubclass(each, bpy.types.Panel)]
    return offered_by(*(each.draw for each in panels if not hasattr(each, "poll") or each.poll(bpy.context)))


def test_an_empty_scene_offers_a_way_in_and_dims_what_needs_a_rig(add_on):
    offered = sidebar(add_on)
    assert offered["import_scan"] and offered["add_sample_scan"]
    assert not (offered["mark"] or offered["export_character"])


def test_a_rigged_scan_is_corrected_from_the_sidebar_or_the_menus(add_on, engine):
    engine.cut_triangles, engine.rebuilds = [10, 5000], True
    add_scan(engine.truth(fingers=True))
    run("rig_scan")
    run("add_controls")
    for offered in (sidebar(add_on), offered_by(add_on.menus.ODIN_MT_object.draw)):
        assert all(offered[name] for name in ("select_rebuilt", "add_pin", "rebind", "export_character"))
    run("select_rebuilt")
    assert sidebar(add_on)["mark"] and offered_by(add_on.menus.draw_mesh_entry)["mark"]
    assert Click("rebind").finish() == {"FINISHED"}
    assert (engine.requests[-1].task, bpy.context.mode) == ("bind", "OBJECT")


def test_a_later_click_takes_the_panels_settings_and_not_those_of_the_click_before(engine):
    add_scan(engine.truth())
    bpy.context.scene.odin.quality, bpy.context.scene.odin.unit = "FAST", "M"
    click = Click("rig_scan")
    assert (click.quality, click.unit, click.finish()) == ("FAST", "M", {"FINISHED"})


def test_one_undo_takes_back_a_mark_made_on_the_rigged_scan(engine):
    add_scan(engine.truth(fingers=True))
    run("rig_scan")
    bpy.ops.ed.undo_push()
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.ed.undo_push()
    bpy.ops.odin.mark("EXEC_DEFAULT", True, kind="NEVER_CUT")
    bpy.ops.ed.undo()
    assert (bpy.data.objects["Scan"].vertex_groups.keys(), bpy.context.mode) == ([], "EDIT_MESH")
    bpy.ops.ed.redo()
    assert bpy.data.objects["Scan"].vertex_groups.keys() == ["Never Cut"]


def test_the_game_character_is_shown_and_hidden_without_its_lower_levels(engine):
    add_scan(engine.truth(fingers=True))
    run("rig_scan")
    game = run("make_game_character", triangles=1000, resolution=64, levels=1)
    for shown in (False, True):
        run("toggle_layer", layer="GAME")
        assert (game.visible_get(), bpy.data.objects["Scan Game LOD1"].visible_get()) == (shown, False)


@pytest.mark.parametrize("size", [0.1, 1800], ids=["figurine", "millimetres"])
def test_a_click_brings_an_imported_scan_into_view_and_a_script_does_not(tmp_path, size):
    points = size * (5 + np.random.default_rng(0).random((500, 3)))
    write_cloud(tmp_path / "scan.ply", points)
    space = next(area.spaces.active for area in bpy.context.screen.areas if area.type == "VIEW_3D")
    view, before = space.region_3d, space.region_3d.view_distance
    run("import_scan", filepath=str(tmp_path / "scan.ply"))
    assert view.view_distance == before
    Click("import_scan", filepath=str(tmp_path / "scan.ply"), files=[]).finish()
    assert view.view_location[:] == pytest.approx([5.5 * size] * 3, rel=0.02)
    assert space.clip_start < size < view.view_distance < min(4 * size, space.clip_end - size)
