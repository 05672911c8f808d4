"""An operator as a click runs it. Blender as a module has no events, so these stand in for them."""

import inspect
import time
from types import MethodType, SimpleNamespace
from unittest.mock import MagicMock

import bpy


def press(kind):
    return SimpleNamespace(type=kind, value="PRESS")


TIMER, MOUSE = (SimpleNamespace(type=kind, value="NOTHING") for kind in ("TIMER", "MOUSEMOVE"))
ESCAPE = press("ESC")


class Click:
    def __init__(self, name, **options):
        declared = getattr(bpy.ops.odin, name).get_rna_type()
        self.operator = bpy.types.Operator.bl_rna_get_subclass_py(declared.identifier)
        defaults = {each.identifier: getattr(each, "default", None) for each in declared.properties}
        vars(self).update(defaults | options)
        # As on any click but the first: Blender has remembered every option, which counts with `ghost` off.
        self.properties = SimpleNamespace(
            **defaults, is_property_set=lambda name, ghost=True: name in options or not ghost
        )
        self.options, self.report, self.context = SimpleNamespace(is_invoke=True), MagicMock(), Context()
        self.take_settings(self.context)
        self.outcome = self.execute(self.context)

    def __getattr__(self, name):
        member = getattr(self.operator, name)
        return MethodType(member, self) if inspect.isfunction(member) else member

    def event(self, event):
        answer = self.modal(self.context, event)
        if answer & {"FINISHED", "CANCELLED"}:
            self.outcome = answer
        return answer

    def ticks(self):
        """The progress before each tick, until the operator ends."""
        while self.mine:
            yield self.mine.progress
            if self.mine:
                time.sleep(0.005 * self.mine.progress.waiting)
                self.event(TIMER)

    def until(self, stage):
        assert any(progress.stage.startswith(stage) for progress in self.ticks())
        return self

    def finish(self):
        for _ in self.ticks():
            pass
        return self.outcome

    def said(self):
        return " ".join(call.args[1] for call in self.report.call_args_list)


class Context:
    def __init__(self):
        self.window_manager = MagicMock(windows=[])
        self.window = SimpleNamespace(modal_operators=[])

    def __getattr__(self, name):
        return getattr(bpy.context, name)
