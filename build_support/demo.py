"""Register a scan, or a sample, through the extension. Saves a .blend and a picture in `demo/`."""

import sys
from math import radians
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from build_support import ROOT
from build_support.picture import Figure, render
from build_support.scratch_blender import import_scan, run_with_extension

WAVE: dict[str, tuple[Any, float]] = {
    "right_collar": ("Y", 12),
    "right_shoulder": ("Y", 18),
    "right_elbow": ("Y", 55),
    "right_wrist": ("X", -60),
    "left_shoulder": ("Y", 62),
    "left_elbow": ("Z", -30),
    "left_hip": ("Y", -9),
    "right_hip": ("Y", 5),
    "left_knee": ("X", 15),
}
"""Each bone's turn from the rest pose, as an axis of the armature and degrees."""


def demo(scan_file: Path | None, folder: Path) -> None:
    odin: Any = bpy.ops.odin  # type: ignore[attr-defined]
    if scan_file:
        import_scan(scan_file)
    else:
        odin.add_sample_scan()
    scan = [each for each in bpy.context.selected_objects if each.type == "MESH"]
    odin.register_scan()
    rig = bpy.context.view_layer.objects.active
    folder.mkdir(exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "demo.blend"), compress=True)

    figures = [Figure.of("Scan", scan, rig), Figure.of("Register Scan", list(rig.children), rig, bones=True)]
    odin.rig_scan()
    rigged = list(bpy.context.selected_objects)
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    figures.append(Figure.of("Rig Scan, at rest", rigged, rig))
    for name, (axis, degrees) in WAVE.items():
        bone = rig.pose.bones[name]
        rest = bone.bone.matrix_local.to_3x3()
        bone.matrix_basis = (rest.inverted() @ Matrix.Rotation(radians(degrees), 3, axis) @ rest).to_4x4()
    render([*figures, Figure.of("Posed", rigged, rig)], folder / "demo.png")
    print(f"Saved demo.blend and demo.png in {folder}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        sys.exit("The demo takes at most one scan.")
    run_with_extension(lambda: demo(Path(sys.argv[1]).resolve() if sys.argv[1:] else None, ROOT / "demo"))
