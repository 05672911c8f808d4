"""What may happen in Blender between a click and the engine's answer."""

from types import MethodType, SimpleNamespace
from unittest.mock import MagicMock

import bpy
import pytest

from .scenes import add_mesh, add_scan, contents, run

TIMER, ESCAPE, MOUSE = (SimpleNamespace(type=kind, value="PRESS") for kind in ("TIMER", "ESC", "MOUSEMOVE"))


class Click:
    """Drives an operator's own modal methods, which Blender as a module cannot."""

    def __init__(self, operator):
        self.operator, self.report = operator, MagicMock()
        self.properties = SimpleNamespace(quality=None, unit=None, height=None, seed=None, separately=None)
        self.properties.is_property_set = lambda name, ghost: False
        self.context = Context()
        assert self.invoke(self.context, MOUSE) == {"RUNNING_MODAL"}

    def __getattr__(self, name):
        member = getattr(self.operator, name)
        return MethodType(member, self) if callable(member) else member

    def event(self, event):
        return self.modal(self.context, event)


class Context:
    window_manager = MagicMock(windows=[])

    def __init__(self):
        self.window = SimpleNamespace(modal_operators=[])

    def __getattr__(self, name):
        return getattr(bpy.context, name)


@pytest.fixture
def click(add_on):
    yield lambda: Click(add_on.operators.register_scan.RegisterScan)
    add_on.operators.engine_operator.stop_running()


@pytest.fixture
def scan(engine):
    return add_scan(engine.truth())


def test_a_click_uses_the_panels_settings_and_lets_other_events_through(engine, scan, click):
    bpy.context.scene.odin.quality = "BEST"
    clicked = click()
    assert clicked.event(MOUSE) == {"PASS_THROUGH"}
    assert not bpy.ops.odin.resample.poll()
    assert clicked.event(TIMER) == {"FINISHED"}
    assert engine.requests[0].options["quality"] == "best"
    assert bpy.context.object.name == "Scan Rig"
    assert bpy.ops.odin.resample.poll()


@pytest.mark.parametrize("by", ["escape", "button", "another file"])
def test_cancelling_kills_the_worker_and_leaves_the_scene(add_on, click, by):
    add_mesh("Scan", [(0, 0, 0)] * 3)
    add_on.engine.process.stop_worker()
    before, clicked = contents(), click()
    assert clicked.event(TIMER) == {"PASS_THROUGH"}
    process = add_on.engine.process.current.process
    if by == "another file":
        clicked.cancel(clicked.context)
    else:
        if by == "button":
            bpy.ops.odin.cancel()
        assert clicked.event(ESCAPE if by == "escape" else TIMER) == {"CANCELLED"}
    assert process.returncode is not None
    assert contents() == before
    assert bpy.ops.odin.register_scan.poll()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda scan: bpy.data.objects.remove(scan), '"Scan" was removed'),
        (lambda scan: setattr(scan, "location", (1, 2, 3)), "moved or edited"),
        (lambda scan: scan.modifiers.new("Twice", "ARRAY"), "moved or edited"),
    ],
    ids=["deleted", "moved", "edited"],
)
def test_a_result_for_a_scan_that_has_changed_is_dropped(scan, click, change, message):
    clicked = click()
    change(scan)
    before = contents()
    assert clicked.event(TIMER) == {"CANCELLED"}
    assert message in clicked.report.call_args.args[1]
    assert contents() == before


def test_renaming_undo_and_edit_mode_during_a_job_do_no_harm(scan, click):
    bpy.ops.ed.undo_push()
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.select_set(False)
    scan.select_set(True)
    bpy.ops.ed.undo_push()
    clicked = click()
    bpy.ops.ed.undo()
    bpy.data.objects["Scan"].name = "Renamed"
    bpy.ops.object.mode_set(mode="EDIT")
    assert clicked.event(TIMER) == {"FINISHED"}
    assert set(bpy.data.objects.keys()) == {"Renamed", "Scan Rig", "Scan Body"}


def test_the_result_waits_until_the_user_lets_go_of_a_tool(scan, click):
    clicked = click()
    clicked.context.window.modal_operators.append(SimpleNamespace(bl_idname="TRANSFORM_OT_rotate"))
    assert clicked.event(TIMER) == {"PASS_THROUGH"}
    clicked.context.window.modal_operators.clear()
    assert clicked.event(TIMER) == {"FINISHED"}


def test_one_undo_step_removes_the_result(scan):
    bpy.ops.ed.undo_push()
    before = contents()
    bpy.ops.odin.rig_scan("EXEC_DEFAULT", True)
    assert contents() != before
    bpy.ops.ed.undo()
    assert contents() == before


def test_a_failure_while_building_leaves_no_half_built_rig(add_on, scan, monkeypatch):
    monkeypatch.setattr(add_on.rig.binding, "attach", MagicMock(side_effect=MemoryError))
    before = contents()
    with pytest.raises(RuntimeError, match="MemoryError"):
        run("rig_scan")
    assert contents() == before
    assert bpy.context.selected_objects == [scan]


def test_a_low_confidence_is_a_warning(engine, scan, click):
    engine.fits = [{"confidence": 0.3}]
    clicked = click()
    clicked.event(TIMER)
    clicked.report.assert_called_once_with(
        {"WARNING"}, 'Check the fit of "Scan": its confidence is only 30%.'
    )
