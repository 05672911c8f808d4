"""What may happen in Blender between a click and its result."""

import os
import time
from types import SimpleNamespace
from unittest.mock import MagicMock

import bpy
import pytest

from .clicks import ESCAPE, MOUSE, TIMER, Click, press
from .scenes import MM, add_mesh, add_scan, contents, farthest, run, select, world_points

pytestmark = pytest.mark.usefixtures("short_ticks")
WAITING, BUILDING = "Fitting", "Writing the weights"


@pytest.fixture
def scan(engine):
    return add_scan(engine.truth())


def test_a_click_uses_the_panels_settings_and_keeps_other_jobs_out(engine, scan):
    bpy.context.scene.odin.quality = "BEST"
    clicked = Click("register_scan")
    assert not bpy.ops.odin.resample.poll()
    assert "still working" in Click("resample").said()
    assert clicked.finish() == {"FINISHED"}
    assert engine.requests[0].options["quality"] == "best"
    assert bpy.context.object.name == "Scan Rig"
    assert bpy.ops.odin.resample.poll()


def test_input_flows_while_the_engine_works_and_only_navigation_while_the_rig_is_built(scan):
    clicked = Click("rig_scan")
    assert clicked.event(press("X")) == {"PASS_THROUGH"}
    clicked.until(BUILDING)
    assert clicked.event(press("X")) == clicked.event(press("LEFTMOUSE")) == {"RUNNING_MODAL"}
    assert clicked.event(MOUSE) == clicked.event(press("MIDDLEMOUSE")) == {"PASS_THROUGH"}
    assert list(bpy.context.scene.objects) == [scan]


@pytest.mark.parametrize("by", ["escape", "button", "another file", "disabling"])
def test_cancelling_kills_the_worker_and_leaves_the_scene(add_on, by):
    add_mesh("Scan", [(0, 0, 0)] * 3)
    before, clicked = contents(), Click("register_scan")
    process = add_on.engine.process.current.process
    if by == "another file":
        clicked.cancel(clicked.context)
    elif by == "disabling":
        add_on.unregister()
        add_on.register()
    else:
        if by == "button":
            bpy.ops.odin.cancel()
        assert clicked.event(ESCAPE if by == "escape" else TIMER) == {"CANCELLED"}
    assert process.returncode is not None
    assert contents() == before
    assert not list(add_on.engine.folders.jobs_folder().iterdir())
    assert bpy.ops.odin.register_scan.poll()


def test_a_click_hides_the_scan_under_its_rigged_copy_and_a_script_does_not(scan):
    run("rig_scan")
    assert scan.visible_get()
    select(scan)
    Click("rig_scan").finish()
    assert not scan.visible_get()


def test_a_cancelled_operator_leaves_the_next_one_alone(scan):
    first = Click("register_scan")
    bpy.ops.odin.cancel()
    second = Click("register_scan")
    assert first.event(TIMER) == {"CANCELLED"}
    assert second.finish() == {"FINISHED"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scan: bpy.data.objects.remove(scan), '"Scan" was removed'),
        (lambda scan: setattr(scan, "location", (1, 2, 3)), "moved or edited"),
        (lambda scan: scan.modifiers.new("Twice", "ARRAY"), "moved or edited"),
    ],
    ids=["deleted", "moved", "edited"],
)
@pytest.mark.parametrize("stage", [WAITING, "Building the body"])
def test_a_result_for_a_scan_that_has_changed_is_dropped(scan, change, message, stage):
    clicked = Click("rig_scan").until(stage)
    change(scan)
    before = contents()
    assert clicked.finish() == {"CANCELLED"}
    assert message in clicked.said()
    assert contents() == before


def test_renaming_undo_and_edit_mode_during_a_job_do_no_harm(scan):
    bpy.ops.ed.undo_push()
    bpy.ops.mesh.primitive_cube_add()
    select(scan)
    bpy.ops.ed.undo_push()
    clicked = Click("register_scan")
    bpy.ops.ed.undo()
    bpy.data.objects["Scan"].name = "Renamed"
    bpy.ops.object.mode_set(mode="EDIT")
    assert clicked.finish() == {"FINISHED"}
    assert set(bpy.data.objects.keys()) == {"Renamed", "Scan Rig", "Scan Body"}


@pytest.mark.parametrize("action", ["undo", "save", "purge"])
def test_another_window_cannot_catch_the_rig_half_built(scan, tmp_path, action):
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo_push()
    before = contents()
    clicked = Click("rig_scan").until(BUILDING)
    assert contents() != before
    if action == "undo":
        bpy.ops.ed.undo()
    elif action == "save":
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "saved.blend"), copy=True)
        with bpy.data.libraries.load(str(tmp_path / "saved.blend")) as (saved, _):
            assert saved.meshes == saved.objects == ["Scan"]
    else:
        bpy.data.orphans_purge(do_recursive=True)
    assert clicked.finish() == {"CANCELLED"}
    assert contents() - before <= {repr(library) for library in bpy.data.libraries}


def test_the_result_waits_until_the_user_lets_go_of_a_tool(scan):
    clicked = Click("register_scan")
    clicked.context.window.modal_operators.append(SimpleNamespace(bl_idname="TRANSFORM_OT_rotate"))
    clicked.event(TIMER)
    assert clicked.mine.progress.stage == WAITING
    clicked.context.window.modal_operators.clear()
    assert clicked.finish() == {"FINISHED"}


def test_one_undo_step_removes_the_result(scan):
    bpy.ops.ed.undo_push()
    before = contents()
    bpy.ops.odin.rig_scan("EXEC_DEFAULT", True)
    assert contents() != before
    bpy.ops.ed.undo()
    assert contents() == before


def test_a_failure_while_building_leaves_no_half_built_rig(add_on, scan, monkeypatch):
    monkeypatch.setattr(add_on.rig.replacing, "attach", MagicMock(side_effect=MemoryError))
    before = contents()
    with pytest.raises(RuntimeError, match="MemoryError"):
        run("rig_scan")
    assert contents() == before
    assert bpy.context.selected_objects == [scan]


def test_a_rig_in_a_collection_that_was_hidden_meanwhile_is_left_as_it_was(engine, scan):
    rig, hidden = run("register_scan"), bpy.data.collections.new("Hidden")
    body, engine.fits = rig.children[0], [{"seed": 1}]
    points, clicked = world_points(body), Click("refine")
    bpy.context.scene.collection.children.link(hidden)
    hidden.objects.link(rig)
    bpy.context.scene.collection.objects.unlink(rig)
    bpy.context.view_layer.layer_collection.children["Hidden"].hide_viewport = True
    assert clicked.finish() == {"CANCELLED"}
    assert "hidden collection" in clicked.said()
    assert farthest(world_points(body), points) < 0.01 * MM


def test_a_low_confidence_and_the_engines_notices_are_warnings(engine, scan):
    engine.fits, engine.notices = [{"confidence": 0.3}], ["The GPU ran out of memory."]
    clicked = Click("register_scan")
    clicked.finish()
    assert [call.args for call in clicked.report.call_args_list] == [
        ({"WARNING"}, "The GPU ran out of memory."),
        ({"WARNING"}, 'Check the fit of "Scan": its confidence is only 30%.'),
    ]


def test_a_job_clears_what_a_crash_left_but_not_another_blenders_job(add_on):
    crashed, alive = (add_on.engine.folders.jobs_folder() / name for name in ("crashed", "alive"))
    for folder in (crashed, alive):
        folder.mkdir()
    (crashed / "input.npz").touch()
    os.utime(crashed, (0, time.time() - 2 * 24 * 3600))
    add_on.engine.folders.new_job_folder().cleanup()
    assert list(alive.parent.iterdir()) == [alive]
    alive.rmdir()
