"""`odin register`."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from odin_engine.commands.arguments import positive
from odin_engine.commands.batch import for_each_file, output_paths
from odin_engine.commands.fit_options import add_fit_options, fit_options
from odin_engine.errors import OdinError
from odin_engine.schema.options import Options

if TYPE_CHECKING:
    from odin_engine.schema.results import Registration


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
    parser.add_argument(
        "--batch-size", type=positive, help="scans to fit at once (default: 1 on a CPU, up to 32 on a GPU)"
    )
    add_fit_options(parser)


def save(registration: "Registration", target: Path) -> None:
    registration.save(target)
    confidence = registration.best.confidence
    warning = " (check this fit)" if confidence < 0.5 else ""
    unit = f", unit {registration.unit}" if registration.unit else ""
    print(f"{target}: confidence {confidence:.2f}{warning}{unit}, {registration.seconds:.2f} s")


def register_apart(sources: list[Path], out: Path, options: Options, batch_size: int | None) -> int:
    from odin_engine.registration.batches import register_many

    outcomes = zip(sources, register_many(sources, options, batch_size), strict=True)

    def job(source: Path, target: Path) -> None:
        outcome = next(outcome for path, outcome in outcomes if path == source)
        if isinstance(outcome, OdinError):
            raise outcome
        save(outcome, target)

    return for_each_file(sources, out, ".npz", job)


def register_in_order(sources: list[Path], out: Path, options: Options) -> int:
    from odin_engine.formats.frames import ScanFiles
    from odin_engine.registration.sequence import track

    scans = ScanFiles.in_order(sources)
    out.mkdir(parents=True, exist_ok=True)
    for registration, target in zip(
        track(scans, options), output_paths(scans.paths, out, ".npz"), strict=True
    ):
        save(registration, target)
    return 0


def run(args: argparse.Namespace) -> int:
    fingers = args.skin if args.fingers is None else args.fingers
    options = replace(fit_options(args), fingers=fingers, skin=args.skin)
    if args.sequence:
        return register_in_order(args.scans, args.out, options)
    return register_apart(args.scans, args.out, options, args.batch_size)
