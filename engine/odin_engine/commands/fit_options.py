"""The arguments of the commands that register scans."""

import argparse
from dataclasses import fields
from pathlib import Path

from odin_engine.commands.arguments import add_device, positive
from odin_engine.schema.options import GENDERS, METRES_PER_UNIT, QUALITIES, Options


def add_body(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--body", type=Path, metavar="PATH", help="a SMPL, SMPL-H or SMPL-X file, or its folder"
    )
    parser.add_argument("--gender", type=str.lower, choices=GENDERS, help="which of that folder's models")


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quality", type=str.lower, choices=QUALITIES, default=Options.quality)
    parser.add_argument("--unit", type=str.lower, choices=METRES_PER_UNIT, help="the scans' unit, if known")
    parser.add_argument(
        "--height", dest="height_m", type=float, metavar="M", help="the person's height in metres, if known"
    )
    parser.add_argument("--seed", type=int, default=0)
    add_device(parser)
    own = parser.add_argument_group("your own files")
    add_body(own)
    own.add_argument("--betas", type=positive, default=Options.betas, help="how many of its betas to fit")
    own.add_argument("--topology", type=Path, metavar="MESH", help="a person at rest, whose mesh to use")
    own.add_argument("--vposer", type=Path, metavar="PATH", help="a VPoser checkpoint, or its folder")
    own.add_argument("--weights", type=Path, metavar="FILE", help="a network from `odin train registration`")
    own.add_argument("--cache", type=Path, metavar="DIR", help="for links (default: your cache folder)")


def fit_options(args: argparse.Namespace) -> Options:
    names = (field.name for field in fields(Options) if field.name not in ("fingers", "skin", "people"))
    return Options(**{name: getattr(args, name) for name in names})
