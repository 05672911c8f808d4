"""`odin resample`."""

import argparse
import time
from pathlib import Path

from odin_engine.commands.arguments import add_device
from odin_engine.commands.batch import for_each_file
from odin_engine.resampling.options import MAX_RATIO, ResampleOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clouds", nargs="+", type=Path, metavar="CLOUD", help="of a mesh, the vertices are used"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets <stem>.ply for each cloud"
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--ratio", type=float, default=1.0, help=f"1 denoises; up to {MAX_RATIO} upsamples; less thins"
    )
    size.add_argument("--count", type=int, help="the number of points to make")
    parser.add_argument(
        "--drop-strays", action="store_true", help="first remove points that lie on no surface"
    )
    parser.add_argument("--seed", type=int, default=0, help="picks where new points go")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    options = ResampleOptions(args.ratio, args.count, args.drop_strays, args.seed, args.device)

    from odin_engine.formats.ply import write_cloud
    from odin_engine.formats.scans import read_scan
    from odin_engine.resampling.pipeline import resample

    def job(source: Path, target: Path) -> None:
        start = time.perf_counter()
        scan = read_scan(source)
        result = resample(scan, options)
        write_cloud(target, result.points, result.normals, result.colours)
        sizes = f"{len(scan.points):,} points to {len(result.points):,}"
        print(f"{target}: {sizes}, noise {result.noise:.2g}, {time.perf_counter() - start:.1f} s")

    return for_each_file(args.clouds, args.out, ".ply", job)
