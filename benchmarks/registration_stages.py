"""Where a warm registration's time goes, by the stages that it reports.

python -m benchmarks.registration_stages [SCAN...] [--quality balanced] [--fingers] [--device cpu]
"""

import argparse
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

import odin_engine as odin


def stage_seconds(scan: odin.Scan, options: odin.Options) -> dict[str, float]:
    """On a GPU, work that is still queued when its stage ends counts toward the next."""
    starts: list[tuple[str, float]] = []
    odin.register(scan, options, lambda stage, _: starts.append((stage, time.perf_counter())))
    seconds: dict[str, float] = defaultdict(float)
    for (stage, start), (_, end) in pairwise(starts):
        seconds[stage] += end - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="*", type=Path, help="(default: five made-up scans)")
    parser.add_argument("--quality", default="balanced")
    parser.add_argument("--fingers", action="store_true")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    scans = [*map(odin.read_scan, args.scans)] or [*map(odin.sample_scan, range(5))]
    options = odin.Options(args.quality, fingers=args.fingers, device=args.device)
    odin.register(scans[0], options)
    runs = [stage_seconds(scan, options) for scan in scans]
    for stage in dict.fromkeys(stage for run in runs for stage in run):
        print(f"{stage:44}{np.mean([run.get(stage, 0) for run in runs]):7.3f} s")
    print(f"{'In all':44}{np.mean([sum(run.values()) for run in runs]):7.3f} s")


if __name__ == "__main__":
    main()
