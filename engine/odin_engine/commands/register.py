"""`odin register`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from odin_engine.commands.batch import for_each_file, output_paths
from odin_engine.commands.fit_options import add_fit_options, fit_options

if TYPE_CHECKING:
    from odin_engine.registration.result import Registration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scans", nargs="+", type=Path, metavar="SCAN", help="a mesh or a point cloud of one person"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets <stem>.npz for each scan"
    )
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
    add_fit_options(parser)


def save(registration: "Registration", target: Path) -> None:
    registration.save(target)
    confidence = registration.best.confidence
    warning = " (check this fit)" if confidence < 0.5 else ""
    unit = f", unit {registration.unit}" if registration.unit else ""
    print(f"{target}: confidence {confidence:.2f}{warning}{unit}, {registration.seconds:.2f} s")


def run(args: argparse.Namespace) -> int:
    fingers = args.skin if args.fingers is None else args.fingers
    options = replace(fit_options(args), fingers=fingers, skin=args.skin)
    from odin_engine import read_scan, register
    from odin_engine.formats.frames import ScanFiles
    from odin_engine.registration.models import models_for
    from odin_engine.registration.sequence import track

    models_for(options)  # A bad model file or a missing GPU is told once, not for every scan.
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
