"""`odin register`."""

import argparse
from pathlib import Path

from odin_engine.commands.batch import for_each_file
from odin_engine.registration.options import EFFORTS, METRES_PER_UNIT, Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scans", nargs="+", type=Path, metavar="SCAN", help="a mesh or a point cloud of one person"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets <stem>.npz for each scan"
    )
    parser.add_argument("--quality", choices=EFFORTS, default=Options.quality)
    parser.add_argument("--unit", type=str.lower, choices=METRES_PER_UNIT, help="the scans' unit, if known")
    parser.add_argument("--height", type=float, metavar="M", help="the person's height in metres, if known")
    parser.add_argument(
        "--skin", action="store_true", help="also bind the scan's own vertices to the skeleton"
    )
    parser.add_argument(
        "--fingers",
        action=argparse.BooleanOptionalAction,
        help="fit SMPL-H's 52 joints (default: with --skin)",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="a network from `odin train registration`"
    )


def run(args: argparse.Namespace) -> int:
    fingers = args.skin if args.fingers is None else args.fingers
    options = Options(
        args.quality, args.unit, args.height, args.seed, fingers, args.skin, args.device, args.weights
    )

    from odin_engine import read_scan, register

    def register_file(source: Path, target: Path) -> None:
        registration = register(read_scan(source), options)
        registration.save(target)
        confidence = registration.best.confidence
        warning = " (check this fit)" if confidence < 0.5 else ""
        print(f"{target}: confidence {confidence:.2f}{warning}, {registration.seconds:.2f} s")

    return for_each_file(args.scans, args.out, ".npz", register_file)
