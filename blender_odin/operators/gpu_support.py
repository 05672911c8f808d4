"""The buttons of the preferences' Device box."""

import sys
from typing import Any

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event

from ..engine.cuda_store import bundled_torch, empty_store, installed_build
from ..engine.interpreter import bundled_interpreter, interpreter_for
from ..engine.process import stop_worker
from ..errors import UserError
from ..gpu import doctor, errands
from ..gpu.drawing import draw_facts
from ..gpu.install import PYTORCH_INDEXES, Download, install, require_online
from ..preferences import preferences
from ..work import Work, complete
from . import gradual
from .base import OdinOperator, Status


class DeviceOperator(OdinOperator):
    """These leave the scene alone, so they work in any mode and make no undo step."""

    bl_options: Any = {"INTERNAL"}  # noqa: RUF012

    @classmethod
    def require(cls, context: Context) -> None:
        if errands.current:
            raise UserError("Wait for the check or the download, or cancel it.")

    def carry_out(self, errand: Work[None]) -> None:
        """In the background after a click, and at once in a script."""
        (errands.start if self.options.is_invoke else complete)(errand)


class CheckDevice(DeviceOperator):
    """Ask the engine what it computes on"""

    bl_idname = "odin.check_device"
    bl_label = "Check Again"

    def run(self, context: Context) -> None:
        self.carry_out(doctor.check(interpreter_for(preferences().engine_python)))


class InstallGpuSupport(DeviceOperator):
    """Download PyTorch's build for NVIDIA cards, and run the engine with it"""

    bl_idname = "odin.install_gpu_support"
    bl_label = "Install GPU Support"

    cuda: EnumProperty(
        name="Build",
        items=[
            ("13.0", "CUDA 13.0", "For GeForce GTX 16, RTX 20 and later, with driver 580 or later"),
            ("12.6", "CUDA 12.6", "For GeForce GTX 900 to RTX 40, with driver 525 or later"),
        ],
    )
    indexes: StringProperty(
        name="From",
        description="PyTorch's own package indexes, or a mirror of them",
        default=PYTORCH_INDEXES,
    )

    @classmethod
    def require(cls, context: Context) -> None:
        super().require(context)
        if sys.platform == "darwin":
            raise UserError("There is no CUDA for macOS.")
        if preferences().engine_python:
            raise UserError("Engine Python brings its own PyTorch. Install a CUDA build there, or clear it.")
        bundled_interpreter()
        if installed_build():
            raise UserError("GPU support is installed. Remove it first to install another build.")
        require_online()

    def invoke(self, context: Context, event: Event) -> Status:
        self.cuda = best_cuda() or self.cuda
        return context.window_manager.invoke_props_dialog(self, width=460, confirm_text="Download")

    def draw(self, context: Context) -> None:
        layout, download = self.layout, Download(self.cuda, self.indexes)
        layout.use_property_split, layout.use_property_decorate = True, False
        layout.prop(self, "cuda")
        layout.prop(self, "indexes")
        facts = {
            "Download": f"PyTorch {bundled_torch()}, about {download.gigabytes} GB",
            "Includes": "NVIDIA's libraries, under NVIDIA's licences",
            "Needs": f"{download.disk_gigabytes:.0f} GB free in Blender's user folder",
        }
        draw_facts(layout, facts)
        if doctor.answer and not best_cuda():
            layout.label(text="No NVIDIA card was found, and no other can use this.", icon="ERROR")

    def run(self, context: Context) -> None:
        self.carry_out(install(Download(self.cuda, self.indexes)))


class CancelGpuSupport(DeviceOperator):
    """Stop, and leave the engine as it is"""

    bl_idname = "odin.cancel_gpu_support"
    bl_label = "Cancel"

    @classmethod
    def require(cls, context: Context) -> None:
        if not errands.current:
            raise UserError("Nothing is being checked or downloaded.")

    def run(self, context: Context) -> None:
        errands.cancel()


class RemoveGpuSupport(DeviceOperator):
    """Delete the downloaded PyTorch, and go back to the bundled one"""

    bl_idname = "odin.remove_gpu_support"
    bl_label = "Remove GPU Support"

    @classmethod
    def require(cls, context: Context) -> None:
        super().require(context)
        if gradual.running:
            raise UserError("ODin is still working.")

    def invoke(self, context: Context, event: Event) -> Status:
        return context.window_manager.invoke_confirm(self, event, confirm_text="Remove")

    def run(self, context: Context) -> None:
        # Windows does not delete a library that is loaded.
        stop_worker()
        try:
            empty_store()
        except OSError as error:
            raise UserError(f"{error.filename} cannot be removed: {error.strerror}.") from error


def best_cuda() -> str | None:
    return doctor.answer["best_cuda"] if doctor.answer else None


CLASSES = (CheckDevice, InstallGpuSupport, CancelGpuSupport, RemoveGpuSupport)
