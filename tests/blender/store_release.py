"""What a user does and saves, for `test_released.py`, which runs this file in a checkout of a release."""

import sys
from pathlib import Path

import bpy
import numpy as np

import odin_engine
from build_support.scratch_blender import run_with_extension
from tests.blender.animated import save_clip
from tests.blender.scenes import add_mesh, paint, run, select, world_points


def small_scan_on_a_plinth():
    sample = odin_engine.sample_scan()
    person = add_mesh("Person", sample.points, sample.faces)
    person.modifiers.new("Decimate", "DECIMATE").ratio = 2000 / len(person.data.vertices)
    bpy.ops.object.convert(target="MESH")
    floor = world_points(person)[:, 2].min()
    bpy.ops.mesh.primitive_grid_add(size=1.5, location=(0, 0, floor))
    select(person, bpy.context.object)
    bpy.ops.object.join()
    mesh = person.data
    mesh.calc_loop_triangles()
    points, faces = world_points(person), np.array([each.vertices for each in mesh.loop_triangles])
    bpy.data.batch_remove(list(bpy.data.objects))
    colours = 0.5 + 0.4 * np.sin(5 * points)
    paint(add_mesh("Scan", points, faces), colours)
    return odin_engine.Scan(points, faces, colours)


def main():
    folder = Path(sys.argv[1]).absolute()
    options = odin_engine.Options(quality="fast", skin=True, unit="m")
    odin_engine.register(small_scan_on_a_plinth(), options).save(folder / "result.npz")
    rigged = run("rig_scan", unit="M", quality="FAST")
    rigged.vertex_groups.new(name="Mine").add([100], 0.5, "REPLACE")
    rigged.shape_key_add(name="Smile", from_mix=False).data[100].co.z += 0.01
    run("add_pin", at="left_wrist")
    select(rigged.parent)
    run("add_controls")
    rigged.parent.odin_shape[1] = 1
    save_clip(folder / "walk.npz")
    run("import_motion", filepath=str(folder / "walk.npz"))
    run("bake_action", limb="LEFT_LEG", mode="IK")
    bpy.context.scene.frame_set(4)
    np.save(folder / "rigged.npy", world_points(rigged))
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "rigged.blend"), compress=False)


if __name__ == "__main__":
    run_with_extension(main)
