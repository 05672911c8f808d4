"""Time and memory of registering and skinning, through the API and the command.

    python benchmarks/registration.py [--device cuda] [--largest 10000000]

Each row runs in a process of its own, so that its peak memory is its own. Run it on an idle machine.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import trimesh

import odin_engine as odin

PAPER_COST = Path(__file__).resolve().parents[2] / "shared" / "tools" / "paper_cost.py"
SIZES = (100_000, 1_000_000, 10_000_000)


def make_scan(count: int, mesh: bool, seed: int, path: Path) -> None:
    """A sample scan with `count` points: drawn from its surface, or made by splitting its triangles."""
    sample = odin.sample_scan(seed)
    points, faces = sample.points, sample.faces
    if not mesh:
        points = trimesh.sample.sample_surface(trimesh.Trimesh(points, faces), count, seed=seed)[0]
        faces = faces[:0]
    while len(points) < count:
        split, middles = (
            faces[: count - len(points)],
            len(points) + np.arange(min(len(faces), count - len(points))),
        )
        thirds = [np.column_stack([split[:, side], split[:, (side + 1) % 3], middles]) for side in range(3)]
        points, faces = np.vstack([points, points[split].mean(1)]), np.vstack([faces[len(split) :], *thirds])
    np.savez(path, points=points, faces=faces)


def measure(path: Path, options: odin.Options, repeats: int) -> tuple[float, float]:
    """The median warm seconds, and the peak memory in GB."""
    odin.register(odin.sample_scan(), options)
    scan, seconds = odin.Scan(**np.load(path)), []
    for _ in range(repeats):
        start = time.perf_counter()
        odin.register(scan, options)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def command_seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([str(Path(sys.executable).with_name("odin")), *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--largest", type=int, default=1_000_000)
    args = parser.parse_args()
    sizes = [size for size in SIZES if size <= args.largest]
    rows = [(SIZES[0], True, quality, False) for quality in ("balanced", "fast", "best")]
    rows += [(size, False, "balanced", False) for size in (4096, *sizes)]
    rows += [(size, True, "balanced", False) for size in sizes[1:]]
    rows += [(size, True, "balanced", True) for size in sizes]

    times = []
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        for count, mesh, quality, skin in rows:
            path = Path(folder, f"{count}-{mesh}.npz")
            if not path.exists():
                fresh.submit(make_scan, count, mesh, 3, path).result()
            options = odin.Options(quality=quality, skin=skin, fingers=skin, device=args.device)
            seconds, memory = fresh.submit(measure, path, options, 5 if count <= SIZES[0] else 1).result()
            job = f"{'mesh' if mesh else 'cloud'} of {count:,}, {quality}{', skinned' * skin}"
            print(f"{job:44}{seconds:7.2f} s {memory:5.2f} GB", flush=True)
            times.append(seconds)
        ply = Path(folder, "scan.ply")
        trimesh.Trimesh(*np.load(Path(folder, f"{SIZES[0]}-True.npz")).values(), process=False).export(ply)
        cold = command_seconds("register", str(ply), "--out", folder, "--device", args.device)
    print(f"{'odin register, cold, the first mesh':44}{cold:7.2f} s")
    print(f"{'odin --help':44}{command_seconds('--help'):7.2f} s")
    if PAPER_COST.exists():
        paper = float(subprocess.run([sys.executable, PAPER_COST], check=True, capture_output=True).stdout)
        print(f"The paper's recipe on this CPU: {paper:.1f} s, {paper / times[0]:.0f} times the first row")


if __name__ == "__main__":
    main()
