"""A million splats, with harmonics of degree 3, through Import Scan, Rig Scan and Export Splats.

    python -m benchmarks.splats [COUNT]

The engine starts cold. Memory is Blender's and the engine's together, read from Linux's /proc.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

SAMPLE_S = 0.01


def write_input(path, count):
    import numpy as np

    import odin_engine
    from tests.splat_files import save_splats

    scan, rng = odin_engine.sample_scan(), np.random.default_rng(0)
    corners = scan.points[scan.faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    faces = rng.choice(len(areas), count, p=areas / areas.sum())
    points = np.einsum("nk,nki->ni", rng.dirichlet((1, 1, 1), count), corners[faces])
    save_splats(path, points + rng.normal(0, 0.001, points.shape), size=2 / count**0.5)


def family(pid):
    children = [
        each
        for task in Path(f"/proc/{pid}/task").iterdir()
        for each in (task / "children").read_text().split()
    ]
    return [pid, *(each for child in children for each in family(child))]


def cpu_seconds():
    ticks, watchers = 0, [str(each.pid) for each in multiprocessing.active_children()]
    for pid in (pid for pid in family(os.getpid()) if pid not in watchers):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def watch(blender, peak):
    """Keep in `peak` what Blender and its other processes held, in GB, when their sum was greatest."""
    while True:
        with suppress(OSError):
            pids = [pid for pid in family(blender) if int(pid) != os.getpid()]
            pages = [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids]
            held = [count * os.sysconf("SC_PAGE_SIZE") / 1e9 for count in (pages[0], sum(pages[1:]))]
            with peak.get_lock():
                peak[:] = max(peak[:], held, key=sum)
        time.sleep(SAMPLE_S)


def main(path, peak):
    import bpy

    odin = bpy.ops.odin
    steps = {
        "Import Scan": lambda: odin.import_scan(filepath=str(path)),
        "Rig Scan": odin.rig_scan,
        "Export Splats": lambda: odin.export_splats(filepath=str(path.with_name("out.ply"))),
    }
    print("| Step | Seconds | CPU seconds | Peak GB | Of which Blender |\n" + "| --- " * 5 + "|")
    for name, step in steps.items():
        start, spent, peak[:] = time.perf_counter(), cpu_seconds(), (0, 0)
        step()
        bpy.context.view_layer.update()
        seconds, spent = time.perf_counter() - start, cpu_seconds() - spent
        print(f"| {name} | {seconds:.1f} | {spent:.1f} | {sum(peak[:]):.2f} | {peak[0]:.2f} |")


if __name__ == "__main__":
    folder = tempfile.TemporaryDirectory()
    source, count = Path(folder.name, "in.ply"), int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    # In a process of its own, whose memory does not count.
    writer = multiprocessing.Process(target=write_input, args=(source, count))
    writer.start()
    writer.join()
    peak = multiprocessing.Array("d", 2)
    watcher = multiprocessing.Process(target=watch, args=(os.getpid(), peak))
    watcher.start()
    from build_support.scratch_blender import run_with_extension

    def measured():
        try:
            main(source, peak)
        finally:
            watcher.kill()
            folder.cleanup()

    run_with_extension(measured)
