"""`odin register`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from odin_engine.commands.arguments import add_device
from odin_engine.commands.batch import for_each_file, output_paths
from odin_engine.registration.options import EFFORTS, METRES_PER_UNIT, Options

if TYPE_CHECKING:
    from odin_engine.registration.result import Registration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scans", nargs="+", type=Path, metavar="SCAN", help="a mesh or a point cloud of one person"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets <stem>.npz for each scan"
    )
    parser.add_argument("--quality", type=str.lower, choices=EFFORTS, default=Options.quality)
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
    parser.add_argument(
        "--sequence", action="store_true", help="the scans, or one folder, are one person in motion"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="a network from `odin train registration`"
    )
    add_device(parser)


def save(registration: "Registration", target: Path) -> None:
    registration.save(target)
    confidence = registration.best.confidence
    warning = " (check this fit)" if confidence < 0.5 else ""
    print(f"{target}: confidence {confidence:.2f}{warning}, {registration.seconds:.2f} s")


def run(args: argparse.Namespace) -> int:
    options = Options(
        quality=args.quality,
        unit=args.unit,
        height_m=args.height,
        seed=args.seed,
        fingers=args.skin if args.fingers is None else args.fingers,
        skin=args.skin,
        device=args.device,
        weights=args.weights,
    )
    from odin_engine import read_scan, register
    from odin_engine.formats.frames import ScanFiles
    from odin_engine.registration.models import models_for
    from odin_engine.registration.sequence import track

    models_for(options)  # Bad weights or a missing GPU are told once, not for every scan.
    if not args.sequence:
        return for_each_file(
            args.scans, args.out, ".npz", lambda scan, out: save(register(read_scan(scan), options), out)
        )
    scans = ScanFiles.in_order(args.scans)
    args.out.mkdir(parents=True, exist_ok=True)
    for registration, target in zip(
        track(scans, options), output_paths(scans.paths, args.out, ".npz"), strict=True
    ):
        save(registration, target)
    return 0
