"""`odin evaluate`."""

import argparse
import csv
import io
import sys
from dataclasses import astuple, fields
from pathlib import Path
from statistics import fmean, median

from odin_engine.commands.arguments import positive
from odin_engine.commands.fit_options import add_fit_options, fit_options
from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scans", type=Path, metavar="SCANS", help="a folder of scans")
    parser.add_argument(
        "truths",
        type=Path,
        metavar="REGISTRATIONS",
        help="a folder with the true mesh of each, in the same order",
    )
    parser.add_argument(
        "--filter",
        action="store_true",
        help="drop what lies over 0.1 m from the true mesh, as the paper does",
    )
    parser.add_argument("--points", type=positive, help="register so many points of each scan (paper: 4096)")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="gets a row for each scan")
    add_fit_options(parser)
    parser.set_defaults(unit="m")


def run(args: argparse.Namespace) -> int:
    if args.height_m is not None:
        raise OdinError("Errors are in centimetres, so give the scans' --unit and not a --height.")
    options = fit_options(args)
    from odin_engine.evaluation import Score, paired_files, score_files
    from odin_engine.pipeline.own_models import models_for

    pairs, scores = paired_files(args.scans, args.truths), []
    models_for(options)  # A bad model file is told once, not for every scan.
    for scan, truth in pairs:
        try:
            score = score_files(scan, truth, options, args.filter, args.points)
        except OdinError as error:
            print(f"odin: {scan}: {error}", file=sys.stderr)
            continue
        scores.append(score)
        errors_cm = f"{score.model_cm:.2f} cm, {score.surface_cm:.2f} with offsets"
        print(f"{score.scan} against {score.truth}: {errors_cm}")
    if scores:
        for name, errors in (
            ("without offsets", [score.model_cm for score in scores]),
            ("with offsets", [score.surface_cm for score in scores]),
        ):
            summary = f"mean {fmean(errors):.2f} cm, median {median(errors):.2f} cm"
            print(f"{len(scores)} of {len(pairs)} scans, {name}: {summary}")
    if args.csv:
        table = io.StringIO()
        csv.writer(table).writerows([[field.name for field in fields(Score)], *map(astuple, scores)])
        args.csv.parent.mkdir(parents=True, exist_ok=True)
        with write_whole(args.csv) as file:
            file.write(table.getvalue().encode())
    return int(len(scores) < len(pairs))
