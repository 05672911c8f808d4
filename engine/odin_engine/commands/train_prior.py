"""`odin train prior`."""

import argparse
from pathlib import Path

from odin_engine.commands.arguments import add_clips


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_clips(parser)
    parser.add_argument("--out", type=Path, default=Path("pose_prior.safetensors"))


def run(args: argparse.Namespace) -> int:
    from odin_engine.training.registration.prior import train_prior

    train_prior(args.clips, args.out)
    return 0
