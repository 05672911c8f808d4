"""ODin for Blender. Every module in `operators/` and `panels/` is found here and registers its `CLASSES`."""

import importlib
import pkgutil
from collections.abc import Iterator
from typing import Any

import bpy

from . import menus, operators, panels, preferences, settings
from .engine.process import stop_worker
from .gpu import errands
from .operators.gradual import stop_running


def classes() -> Iterator[Any]:
    yield preferences.Preferences
    yield settings.Settings
    for package in (operators, panels):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            yield from getattr(importlib.import_module(module.name), "CLASSES", ())
    yield menus.ODIN_MT_object


def register() -> None:
    for blender_class in classes():
        bpy.utils.register_class(blender_class)
    bpy.types.Scene.odin = bpy.props.PointerProperty(type=settings.Settings)  # type: ignore[attr-defined, func-returns-value]
    bpy.types.VIEW3D_MT_object.append(menus.draw_object_entry)
    bpy.types.VIEW3D_MT_edit_mesh.append(menus.draw_mesh_entry)
    bpy.types.TOPBAR_MT_file_import.append(menus.draw_import_entry)


def unregister() -> None:
    stop_running()
    stop_worker()
    errands.cancel()
    bpy.types.VIEW3D_MT_object.remove(menus.draw_object_entry)
    bpy.types.VIEW3D_MT_edit_mesh.remove(menus.draw_mesh_entry)
    bpy.types.TOPBAR_MT_file_import.remove(menus.draw_import_entry)
    del bpy.types.Scene.odin  # type: ignore[attr-defined]
    for blender_class in reversed(list(classes())):
        bpy.utils.unregister_class(blender_class)
