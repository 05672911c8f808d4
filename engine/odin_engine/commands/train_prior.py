"""`odin train prior`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, help="a folder of motion clips in AMASS's layout")
    parser.add_argument("--out", type=Path, default=Path("pose_prior.safetensors"))


def run(args: argparse.Namespace) -> int:
    from odin_engine.training.registration.prior import train_prior

    train_prior(args.clips, args.out)
    return 0
