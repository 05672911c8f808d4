"""How close Make Game Character stays to a scan, in the scanned pose.

    python -m benchmarks.game_character ../shared/scans/carla.glb ../shared/scans/dennis.obj --pictures out

A `.blend` whose active object is a rigged scan is taken as it is.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np
import trimesh
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree
from PIL import Image

from build_support.scratch_blender import MODULE, empty_scene, import_scan, run_with_extension

SAMPLES, PIXELS, SIDES = 50_000, 512, 8
CLOSE_UPS = (("head", 0.32, 0), ("head", 0.32, 130), ("left_middle1", 0.25, 50), ("left_foot", 0.35, 40))
"""The bone, the width of the view in metres, and the degrees from the front."""


def surface(objects):
    meshes = []
    for each in objects:
        shown = each.evaluated_get(bpy.context.evaluated_depsgraph_get())
        points = [shown.matrix_world @ vertex.co for vertex in shown.data.vertices]
        meshes.append(
            trimesh.Trimesh(points, [face.vertices for face in shown.data.loop_triangles], process=False)
        )
    return trimesh.util.concatenate(meshes)


def distances(scan, game):
    tree = BVHTree.FromPolygons(game.vertices.tolist(), game.faces.tolist())
    points, _ = trimesh.sample.sample_surface(scan, SAMPLES, seed=0)
    return np.array([tree.find_nearest(point)[3] for point in points.tolist()])


def set_stage():
    """A sun that moves with the camera. It casts no shadow, so a render has no noise."""
    scene = bpy.context.scene
    scene.render.engine, scene.render.film_transparent = "CYCLES", True
    scene.render.resolution_x = scene.render.resolution_y = PIXELS
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = 8, 0, False
    scene.cycles.use_light_tree, scene.view_settings.view_transform = False, "Standard"
    scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.camera.data.type, scene.camera.data.clip_end = "ORTHO", 1e6
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.parent, sun.rotation_euler, sun.data.energy, sun.data.angle = scene.camera, (-0.4, -0.4, 0), 4, 0
    sun.data.use_shadow = False
    for each in (scene.camera, sun):
        scene.collection.objects.link(each)


def render(shown, upright, centre, width, degrees):
    scene = bpy.context.scene
    for each in scene.objects:
        each.hide_render = each.type not in ("CAMERA", "LIGHT") and each not in shown
    turn = upright @ Matrix.Rotation(np.radians(degrees), 4, "Z") @ Matrix.Rotation(np.pi / 2, 4, "X")
    scene.camera.matrix_world = Matrix.Translation(centre) @ turn @ Matrix.Translation((0, 0, 2 * width))
    scene.camera.data.ortho_scale = width
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = f"{folder}/view.png"
        bpy.ops.render.render(write_still=True)
        pixels = np.array(Image.open(scene.render.filepath)) / 255
    return np.dstack([pixels[..., :3] * pixels[..., 3:] + 0.5 * (1 - pixels[..., 3:]), pixels[..., 3]])


def decibels(pair, of_person):
    errors = (pair[0][..., :3] - pair[1][..., :3]) ** 2
    return -10 * np.log10(errors[(pair[0][..., 3] + pair[1][..., 3] > 0) | (not of_person)].mean())


def measure(path, request):
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path))
    else:
        empty_scene()
        import_scan(path)
        bpy.ops.odin.rig_scan()
    rig = bpy.context.object.parent
    add_on = sys.modules[MODULE]
    scan, metre = add_on.rig.scan_link.fitted_scan(bpy.context, rig), add_on.rig.scale.units_per_metre(rig)
    started, used = time.perf_counter(), sum(os.times()[:4])
    bpy.ops.odin.make_game_character(triangles=request.triangles, resolution=request.resolution)
    seconds, used = time.perf_counter() - started, sum(os.times()[:4]) - used
    game = bpy.context.object
    whole, light = surface(scan), surface([game])
    millimetres = 1000 * distances(whole, light) / metre
    print(
        f"{path.name}: {len(whole.faces):,} to {len(light.faces):,} triangles, "
        f"closed: {light.is_watertight}, "
        f"{seconds:.1f} s ({used:.1f} s of CPU), {(millimetres < 3).mean():.1%} within 3 mm, "
        f"95% within {np.quantile(millimetres, 0.95):.2f} mm"
    )
    if not request.pictures:
        return
    set_stage()
    hips = rig.pose.bones["pelvis"]
    upright = (hips.matrix @ hips.bone.matrix_local.inverted()).to_3x3().to_4x4()
    views = [
        (Vector(whole.bounds.mean(0)), 1.05 * whole.extents.max(), 360 * side / SIDES)
        for side in range(SIDES)
    ]
    views += [
        (rig.matrix_world @ rig.pose.bones[bone].head, width * metre, turn) for bone, width, turn in CLOSE_UPS
    ]
    pairs = [[render(shown, upright, *view) for shown in (scan, [game])] for view in views]
    for label, of_person in (("the whole frame", False), ("the person's pixels", True)):
        scores = [decibels(pair, of_person) for pair in pairs[:SIDES]]
        print(f"  PSNR over {label}: mean {np.mean(scores):.1f} dB, worst side {min(scores):.1f} dB")
    request.pictures.mkdir(exist_ok=True)
    sheet = np.hstack([np.vstack(pair) for pair in (pairs[1], *pairs[SIDES:])])[..., :3]
    Image.fromarray((255 * sheet).astype(np.uint8)).save(request.pictures / f"{path.stem}.png")
    for image in (node.image for node in game.active_material.node_tree.nodes if node.type == "TEX_IMAGE"):
        (request.pictures / f"{path.stem} {image.name.split()[-1]}.png").write_bytes(image.packed_file.data)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--triangles", type=int, default=12_000)
    parser.add_argument("--resolution", type=int, default=2048)
    parser.add_argument(
        "--pictures", type=Path, help="compare renders, and save the scan above the result here"
    )
    request = parser.parse_args()
    for path in request.scans:
        measure(path, request)


if __name__ == "__main__":
    run_with_extension(main)
