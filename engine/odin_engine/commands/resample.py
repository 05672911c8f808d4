"""`odin resample`."""

import argparse
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from odin_engine.commands.arguments import add_device
from odin_engine.commands.batch import Outcome, add_batch_options, attempt, for_each_file
from odin_engine.commands.outputs import Output
from odin_engine.resampling.options import MAX_RATIO, ResampleOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clouds",
        nargs="+",
        type=Path,
        metavar="CLOUD",
        help="or a folder of them; of a mesh, the vertices are used",
    )
    add_batch_options(parser, ".ply")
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
    return for_each_file(args.clouds, args, ".ply", options, partial(_resample_each, options, args.columns))


def _resample_each(options: ResampleOptions, columns: str, outputs: Sequence[Output]) -> Iterator[Outcome]:
    from odin_engine import read_scan, resample
    from odin_engine.formats.ply import cloud_as_ply

    def make(output: Output) -> str:
        start = time.perf_counter()
        scan = read_scan(output.source, columns)
        cloud = resample(scan, options)
        output.write(
            cloud_as_ply(cloud.points, cloud.normals, cloud.colours, cloud.splats, output.stamp.decode())
        )
        sizes = f"{len(scan.points):,} points to {len(cloud.points):,}"
        return f"{sizes}, noise {cloud.noise:.2g}, {time.perf_counter() - start:.1f} s"

    return (attempt(output, partial(make, output)) for output in outputs)
