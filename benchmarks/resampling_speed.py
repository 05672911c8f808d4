"""Time and peak memory of denoising a body, each size in a process of its own.

python benchmarks/resampling_speed.py [POINTS ...] [--threads 2]
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch

from odin_engine.body.asset import load_body
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.resampling.options import ResampleOptions
from odin_engine.resampling.pipeline import resample
from odin_engine.scan import Scan


def noisy_body(count: int) -> Scan:
    """Noise of one point spacing: any size then takes the full path, in which no point is skipped."""
    body, rng = load_body(), np.random.default_rng(0)
    corners = body.template[body.faces].numpy()
    areas = np.linalg.norm(face_normals(corners), axis=1) / 2
    points = points_in(corners[pick_by_weight(areas, count, rng)], rng)
    return Scan(points + rng.normal(0, (areas.sum() / count) ** 0.5, points.shape))


def measure(count: int, threads: int, device: str) -> str:
    torch.set_num_threads(threads)
    options, scan = ResampleOptions(device=device), noisy_body(count)
    resample(noisy_body(2000), options)
    wall, processor = time.perf_counter(), time.process_time()
    resample(scan, options)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{count:>10,} points {wall:8.2f} s {processor:8.2f} s of CPU {peak / 1e9:6.2f} GB at most"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", nargs="*", type=int, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for count in args.points:
            print(pool.submit(measure, count, args.threads, args.device).result(), flush=True)


if __name__ == "__main__":
    main()
