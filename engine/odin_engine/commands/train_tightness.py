"""`odin train tightness`."""

import argparse
from pathlib import Path

from odin_engine.commands.arguments import add_clips, add_device, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_clips(parser)
    parser.add_argument("--out", type=Path, default=Path("runs/tightness"), help="run again to resume")
    parser.add_argument("--scans", type=positive, default=8000, help="how many to synthesise and keep")
    parser.add_argument("--steps", type=positive, default=6000)
    parser.add_argument("--garments", type=Path, help="a folder of MakeHuman .mhclo files, to wear as well")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    from odin_engine.device import choose_device
    from odin_engine.training.registration.tightness import TightnessRun, train_tightness

    run = TightnessRun(args.clips, args.out, args.scans, args.steps, args.garments)
    train_tightness(run, choose_device(args.device))
    return 0
