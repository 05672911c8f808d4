"""`odin register`."""

import argparse
import io
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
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
        help="a mesh or a point cloud of people, or a folder of them",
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
    parser.add_argument(
        "--people", type=positive, metavar="N", help="at most so many in each scan (default: all)"
    )
    add_fit_options(parser)


def run(args: argparse.Namespace) -> int:
    fingers = args.skin if args.fingers is None else args.fingers
    options = replace(fit_options(args), fingers=fingers, skin=args.skin, people=args.people)
    if args.sequence:
        return _register_in_order(args, options)
    job = partial(_register_apart, options, args.columns, args.batch_size, args.overwrite)
    return for_each_file(args.scans, args, ".npz", options, job)


def _register_apart(
    options: Options, columns: str, batch_size: int | None, overwrite: bool, outputs: Sequence[Output]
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
            else attempt(output, partial(_save, result, output, overwrite))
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
            print(f"{output.target}: {_save(registration, output, args.overwrite)}")
    return 0


def _of_person(output: Output, number: int) -> Output:
    return replace(output, target=output.target.with_suffix(f".person{number}.npz"))


def _write(registration: "Registration", output: Output) -> None:
    import numpy as np

    np.savez(content := io.BytesIO(), **registration.arrays())
    with ZipFile(content, "a") as archive:
        archive.comment = output.stamp
    output.write(content.getvalue())


def _save(registration: "Registration", output: Output, overwrite: bool) -> str:
    """The first person's file is written last, so that --resume takes it to mean that all are there."""
    further = [(one, _of_person(output, number)) for number, one in enumerate(registration.others, 2)]
    for _, own in () if overwrite else further:
        own.check_replaceable()
    for one, own in (*further, (registration, output)):
        _write(one, own)
    # An earlier run may have found more people. A file that is not its unchanged result stays.
    with suppress(OdinError):
        for number in count(len(further) + 2):
            if not (stale := _of_person(output, number)).target.exists():
                break
            stale.check_replaceable()
            stale.target.unlink()
    unit = f", unit {registration.unit}" if registration.unit else ""
    lines = [f"{registration.best.summary()}{unit}, {registration.seconds:.2f} s"]
    return "\n".join(lines + [f"{own.target}: {one.best.summary()}" for one, own in further])
