"""Time and peak memory from a click to the finished scene, on Linux or macOS, for scans of several sizes.

    python -m benchmarks.blender_speed [VERTICES ...] [--operators register_scan rig_scan resample]

The scan is the sample, remeshed as a scanner would give it. Each row runs in a Blender of its own, whose
engine has already done the same job on the small sample. "In Blender" is the CPU time of Blender's own
thread: how long, in all, the interface is held.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bpy

from build_support.scratch_blender import MODULE, empty_scene, run_with_extension

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
VERTICES_PER_VOXEL_OF_AREA = 1.52


def make_scan(vertices: int, path: str) -> None:
    bpy.ops.odin.add_sample_scan()
    scan = bpy.context.object
    area = sum(polygon.area for polygon in scan.data.polygons)
    scan.modifiers.new("Remesh", "REMESH").voxel_size = (VERTICES_PER_VOXEL_OF_AREA * area / vertices) ** 0.5
    bpy.ops.wm.ply_export(filepath=path, export_triangulated_mesh=True, export_uv=False)


def timed(name: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.thread_time()
    getattr(bpy.ops.odin, name)()
    bpy.context.view_layer.update()
    return time.perf_counter() - wall, time.thread_time() - cpu


def measure(name: str, path: str) -> None:
    bpy.ops.odin.add_sample_scan()
    timed(name)
    empty_scene()
    bpy.ops.wm.ply_import(filepath=path)
    vertices = len(bpy.context.object.data.vertices)
    bpy.context.view_layer.update()
    wall, in_blender = timed(name)
    sys.modules[MODULE].stop_worker()
    blender, engine = (
        resource.getrusage(who).ru_maxrss * BYTES_PER_RSS_UNIT / 1e9
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(f"| {name} | {vertices:,} | {wall:.2f} | {in_blender:.2f} | {blender:.2f} | {engine:.2f} |")


def start_up() -> None:
    bpy.ops.preferences.addon_disable(module=MODULE)
    for name in [name for name in sys.modules if name.startswith(MODULE)]:
        del sys.modules[name]
    started = time.perf_counter()
    bpy.ops.preferences.addon_enable(module=MODULE)
    enabling = time.perf_counter() - started
    cold = timed("add_sample_scan")[0] + timed("register_scan")[0]
    print(f"| Enabling takes {enabling:.3f} s, and a first sample and registration {cold:.1f} s. |")


def in_new_blender(*arguments: object) -> None:
    command = [sys.executable, "-m", __spec__.name, "--step", *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print("".join(line for line in output.splitlines(keepends=True) if line.startswith("|")), end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("vertices", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--operators", nargs="+", default=["register_scan", "rig_scan"])
    parser.add_argument("--step", nargs="+", help=argparse.SUPPRESS)
    request = parser.parse_args()
    match request.step:
        case ["make", vertices, path]:
            run_with_extension(lambda: make_scan(int(vertices), path))
        case ["measure", name, path]:
            run_with_extension(lambda: measure(name, path))
        case ["start"]:
            run_with_extension(start_up)
    in_new_blender("start")
    print("\n| Operator | Vertices | Seconds | In Blender | Blender GB | Engine GB |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scan.ply")
        for vertices in request.vertices:
            in_new_blender("make", vertices, path)
            for name in request.operators:
                in_new_blender("measure", name, path)


if __name__ == "__main__":
    main()
