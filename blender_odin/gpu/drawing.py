"""The Device box of the preferences."""

import sys
import textwrap
from typing import Any

import bpy
from bpy.types import Context, UILayout

from ..engine.cuda_store import holds_anything, installed_build
from ..engine.interpreter import interpreter_for
from ..errors import UserError
from . import doctor, errands
from .install import OFFLINE

PIXELS_PER_CHARACTER = 6.6
MARGIN_PIXELS = 90


def draw_device(layout: UILayout, context: Context, engine_python: str) -> None:
    box = layout.box()
    try:
        doctor.check_once(interpreter_for(engine_python))
    except UserError as error:
        draw_paragraph(box, context, str(error), "ERROR")
        return
    if diagnosis := doctor.answer:
        draw_facts(box, diagnosis["facts"])
        if obstacle := diagnosis["obstacle"]:
            works = diagnosis["works"]
            text = f"The GPU is not used. {obstacle}" if works else obstacle
            draw_paragraph(box, context, text, "INFO" if works else "ERROR")
    if errands.problem:
        draw_paragraph(box, context, errands.problem, "ERROR")
    if run := errands.current:
        row = box.row(align=True)
        row.progress(text=run.progress.stage, factor=run.progress.share)
        row.operator("odin.cancel_gpu_support", text="", icon="X")
    else:
        draw_buttons(box, context, bundled=not engine_python)


def draw_buttons(layout: UILayout, context: Context, bundled: bool) -> None:
    uses_gpu = doctor.answer and not doctor.answer["obstacle"]
    can_install = bundled and sys.platform != "darwin" and not uses_gpu and not installed_build()
    if can_install and holds_anything():
        text = "An earlier download is unfinished, or is for another version of ODin or Blender."
        draw_paragraph(layout, context, text, "INFO")
    if can_install and not bpy.app.online_access:
        draw_paragraph(layout, context, OFFLINE, "INTERNET")
    row = layout.row()
    row.operator("odin.check_device", icon="FILE_REFRESH")
    if can_install:
        row.operator("odin.install_gpu_support", icon="IMPORT")
    if holds_anything():
        row.operator("odin.remove_gpu_support", icon="TRASH")


def draw_facts(layout: UILayout, facts: dict[str, str]) -> None:
    column = layout.column(align=True)
    for label, fact in facts.items():
        row = column.split(factor=0.39)
        left = row.row()
        left.alignment = "RIGHT"
        left.label(text=label)
        row.label(text=fact, translate=False)


def draw_paragraph(layout: UILayout, context: Context, text: str, icon: Any) -> None:
    """Labels do not wrap."""
    pixels = context.region.width / context.preferences.system.ui_scale - MARGIN_PIXELS
    column = layout.column(align=True)
    for place, line in enumerate(textwrap.wrap(text, max(30, int(pixels / PIXELS_PER_CHARACTER)))):
        column.label(text=line, icon="BLANK1" if place else icon, translate=False)
