"""Features through their operators. Each function sets the scene up, and returns what to time."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import bpy
import numpy as np

from build_support.scratch_blender import MODULE, empty_scene, run_with_extension
from tests.blender.looks import textured

from .paths import ANIMATED_VERTICES, path_of, tell

Timed = Callable[[], object]
odin = bpy.ops.odin


def on_scan(action: Timed, path: Path) -> Timed:
    bpy.ops.wm.ply_import(filepath=str(path))
    return action


def on_fit(action: Timed, path: Path) -> Timed:
    on_scan(odin.register_scan, path)()
    return action


def on_rig(action: Timed, path: Path) -> Timed:
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return action


register = partial(on_scan, odin.register_scan)
rig = rig_medium = partial(on_scan, odin.rig_scan)
rebind = partial(on_rig, odin.rebind)
resample = partial(on_scan, odin.resample)
refine = partial(on_fit, odin.refine)
hypothesis = partial(on_fit, odin.choose_hypothesis)
bake = partial(on_rig, odin.bake_colours)
game_character = partial(on_rig, odin.make_game_character)
controls = partial(on_rig, odin.add_controls)
pose = partial(on_rig, lambda: odin.set_pose(pose="MIRROR"))
naturalise = partial(on_rig, odin.naturalise)
measure = partial(on_rig, odin.measure)


def rig_textured(path: Path) -> Timed:
    """As photogrammetry gives a scan: with UVs, custom normals and an image of 4,096."""
    on_scan(odin.rig_scan, path)
    mesh, material = bpy.context.object.data, textured(path.with_name("atlas.png"), (0, 0, 0))
    mesh.color_attributes.remove(mesh.color_attributes[0])
    points, corners = np.empty((len(mesh.vertices), 3), np.float32), np.empty(len(mesh.loops), np.int32)
    mesh.vertices.foreach_get("co", points.ravel())
    mesh.loops.foreach_get("vertex_index", corners)
    mesh.uv_layers.new().uv.foreach_set("vector", (points[corners][:, [0, 2]] / 2).ravel())
    mesh.normals_split_custom_set_from_vertices(np.zeros_like(points))
    image = material.node_tree.nodes["Image Texture"].image = bpy.data.images.new("Atlas", 4096, 4096)
    image.generated_type = "COLOR_GRID"
    mesh.materials.append(material)
    return odin.rig_scan


def read(path: Path) -> Timed:
    return lambda: odin.import_scan(filepath=str(path))


def sequence(folder: Path) -> Timed:
    return lambda: odin.register_sequence(directory=str(folder))


def load_result(path: Path) -> Timed:
    return lambda: odin.load_result(filepath=str(path))


def export_fbx(path: Path) -> Timed:
    return on_rig(lambda: odin.export_character(filepath=str(path.with_name("out.fbx"))), path)


def export_gltf(path: Path) -> Timed:
    return on_rig(lambda: odin.export_character(filepath=str(path.with_name("out.glb"))), path)


def set_sliders(value: float) -> None:
    bpy.context.object.parent.odin_shape = [value] * 10


def first_shape(path: Path) -> Timed:
    sys.modules[MODULE].animation.carrying.anchors.clear()
    return on_rig(lambda: set_sliders(1), path)


def next_shape(path: Path) -> Timed:
    first_shape(path)()
    return lambda: set_sliders(0.5)


def import_amass(path: Path) -> Timed:
    rigged = path_of("rigged", ANIMATED_VERTICES, path.parent)
    return on_rig(lambda: odin.import_motion(filepath=str(path)), rigged)


import_bvh = import_amass


def export_motion(path: Path) -> Timed:
    import_amass(path)()
    return lambda: odin.export_motion(filepath=str(path.with_name("out.npz")))


def lock_contacts(path: Path) -> Timed:
    import_amass(path)()
    return odin.lock_contacts


def bake_action(path: Path) -> Timed:
    import_amass(path)()
    odin.add_controls()
    return odin.bake_action


def retarget(path: Path) -> Timed:
    import_amass(path)()
    source = bpy.context.object.copy()
    bpy.context.scene.collection.objects.link(source)
    source.select_set(True)
    return odin.retarget_motion


def play(path: Path) -> Timed:
    import_amass(path)()
    scene, (first, last) = bpy.context.scene, bpy.context.object.animation_data.action.frame_range
    return lambda: [scene.frame_set(frame) for frame in range(int(first), int(last) + 1)]


def enable(path: Path) -> Timed:
    bpy.ops.preferences.addon_disable(module=MODULE)
    for name in [name for name in sys.modules if name.startswith(MODULE)]:
        del sys.modules[name]
    return lambda: bpy.ops.preferences.addon_enable(module=MODULE)


def timed(add_on: ModuleType, action: Timed) -> tuple[float, float]:
    """Seconds in all, and of the longest tick, when the work is done in the interface's own ticks."""
    gradual, ticks = add_on.operators.gradual, []

    def in_ticks(work):
        nonlocal tick_began
        run = gradual.Run(work)
        while not run.advance(gradual.SLICE_S):
            ticks.append(time.perf_counter() - tick_began)
            time.sleep(gradual.TICK_S * run.progress.waiting)
            tick_began = time.perf_counter()
        return run.result

    bpy.context.view_layer.update()
    began = tick_began = time.perf_counter()
    with patch.object(gradual, "complete", in_ticks):
        action()
    bpy.context.view_layer.update()
    return time.perf_counter() - began, max([*ticks, time.perf_counter() - tick_began])


def main() -> None:
    add_on = sys.modules[MODULE]
    for place, name in enumerate(sys.argv[2:]):
        empty_scene()
        action = globals()[sys.argv[1]](Path(name))
        if not place:
            add_on.engine.process.stop_worker()
        tell(*timed(add_on, action))


if __name__ == "__main__":
    run_with_extension(main)
