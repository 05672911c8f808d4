"""A million splats, with harmonics of degree 3, through Import Scan, Rig Scan and Export Splats.

    python -m benchmarks.splats [COUNT]

The engine starts cold. Memory is read from /proc, so this needs Linux.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path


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


def usage():
    """CPU seconds so far, and each process's peak in GB, Blender's first."""
    seconds, peaks = 0, []
    for pid in family(os.getpid()):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        peaks.append(
            int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
        )
    return seconds, peaks


def main(path):
    import bpy

    odin = bpy.ops.odin
    steps = {
        "Import Scan": lambda: odin.import_scan(filepath=str(path)),
        "Rig Scan": odin.rig_scan,
        "Export Splats": lambda: odin.export_splats(filepath=str(path.with_name("out.ply"))),
    }
    print(
        "| Step | Seconds | CPU seconds | Peak so far of Blender and the engine (GB) |\n" + "| --- " * 4 + "|"
    )
    for name, step in steps.items():
        start, (spent, _) = time.perf_counter(), usage()
        step()
        bpy.context.view_layer.update()
        seconds, peaks = usage()
        memory = " and ".join(f"{peak:.2f}" for peak in peaks if peak > 0.05)
        print(f"| {name} | {time.perf_counter() - start:.1f} | {seconds - spent:.1f} | {memory} |")


if __name__ == "__main__":
    folder = tempfile.TemporaryDirectory()
    source, count = Path(folder.name, "in.ply"), int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    # In a process of its own, whose memory does not count.
    writer = multiprocessing.Process(target=write_input, args=(source, count))
    writer.start()
    writer.join()
    from build_support.scratch_blender import run_with_extension

    def measured():
        with folder:
            main(source)

    run_with_extension(measured)
