"""`odin train confidence`."""

import argparse
from pathlib import Path

from odin_engine.commands.arguments import add_clips, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_clips(parser)
    parser.add_argument("--out", type=Path, default=Path("confidence.safetensors"))
    parser.add_argument("--scans", type=positive, default=300, help="how many synthetic people to register")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="a network other than the shipped one")


def run(args: argparse.Namespace) -> int:
    from odin_engine.training.registration.confidence import train_confidence

    train_confidence(args.clips, args.out, args.scans, args.weights)
    return 0
