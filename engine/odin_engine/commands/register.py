"""`odin register`."""

import argparse
import io
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

from odin_engine.commands.arguments import positive
from odin_engine.commands.batch import Outcome, add_batch_options, attempt, for_each_file, planned_outputs
from odin_engine.commands.fit_options import add_fit_options, fit_options
from odin_engine.commands.outputs import Output
from odin_engine.errors import OdinError
from odin_engine.schema.options import Options

if TYPE_CHECKING:
    from odin_engine.scan import Scan
    from odin_engine.schema.results import Registration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "scans",
        nargs="+",
        type=Path,
        metavar="SCAN",
        help="a mesh or a point cloud of one person, or a folder of them",
    )
    add_batch_options(parser, ".npz")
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


def run(args: argparse.Namespace) -> int:
    fingers = args.skin if args.fingers is None else args.fingers
    options = replace(fit_options(args), fingers=fingers, skin=args.skin)
    if args.sequence:
        return _register_in_order(args, options)
    job = partial(_register_apart, options, args.columns, args.batch_size)
    return for_each_file(args.scans, args, ".npz", options, job)


def _register_apart(
    options: Options, columns: str, batch_size: int | None, outputs: Sequence[Output]
) -> Iterator[Outcome]:
    from odin_engine import read_scan, register_many

    waiting: deque[Output] = deque()
    unread: list[Outcome] = []

    def scans() -> Iterator["Scan"]:
        for output in outputs:
            try:
                scan = read_scan(output.source, columns)
            except OdinError as error:
                unread.append((output, error))
            else:
                waiting.append(output)
                yield scan

    for result in register_many(scans(), options, batch_size):
        yield from unread
        unread.clear()
        output = waiting.popleft()
        yield (
            (output, result)
            if isinstance(result, OdinError)
            else attempt(output, partial(_save, result, output))
        )
    yield from unread


def _register_in_order(args: argparse.Namespace, options: Options) -> int:
    """Every frame depends on the others, so one that may not be written stops them all."""
    from odin_engine.formats.frames import ScanFiles
    from odin_engine.pipeline.sequences import track

    scans = ScanFiles.in_order(args.scans, args.columns)
    outputs = planned_outputs(scans.paths, args, ".npz", (options, [path.name for path in scans.paths]))
    if len(outputs) < len(scans):
        return 1
    if not (args.resume and all(output.is_current() for output in outputs)):
        for registration, output in zip(track(scans, options), outputs, strict=True):
            print(f"{output.target}: {_save(registration, output)}")
    return 0


def _save(registration: "Registration", output: Output) -> str:
    import numpy as np

    np.savez(content := io.BytesIO(), **registration.arrays())
    with ZipFile(content, "a") as archive:
        archive.comment = output.stamp
    output.write(content.getvalue())
    confidence = registration.best.confidence
    warning = " (check this fit)" if confidence < 0.5 else ""
    unit = f", unit {registration.unit}" if registration.unit else ""
    return f"confidence {confidence:.2f}{warning}{unit}, {registration.seconds:.2f} s"
