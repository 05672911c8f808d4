"""`odin train registration`."""

import argparse
from pathlib import Path

from odin_engine.commands.arguments import add_clips, add_device, positive
from odin_engine.commands.fit_options import add_body
from odin_engine.errors import OdinError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_clips(parser)
    parser.add_argument("--out", type=Path, default=Path("runs/registration"), help="run again to resume")
    parser.add_argument("--steps", type=positive, default=6000)
    parser.add_argument("--batch-size", type=positive, default=16)
    parser.add_argument("--learning-rate", type=float, help="default: the preset's")
    network = parser.add_mutually_exclusive_group()
    network.add_argument("--preset", choices=("compact", "paper"), default="compact")
    network.add_argument(
        "--without", choices=("position_codes", "local_features", "diffusion"), help="an ablation"
    )
    network.add_argument("--start", type=Path, help="weights to carry on from, such as the shipped ones")
    parser.add_argument("--seed", type=int, default=0, help="picks the scans; change it with --start")
    parser.add_argument(
        "--compile", dest="compiled", action="store_true", help="faster, but needs a C++ compiler"
    )
    parser.add_argument("--bfloat16", action="store_true", help="faster, on a processor that multiplies it")
    parser.add_argument("--garments", type=Path, help="a folder of MakeHuman .mhclo files, to wear as well")
    add_body(parser)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    if args.preset == "paper" and args.batch_size < 2:
        raise OdinError("The paper's network normalises over the batch, so --batch-size must be 2 or more.")

    from odin_engine.device import choose_device
    from odin_engine.training.registration.run import Run, train_denoiser

    train_denoiser(
        Run(**{name: getattr(args, name) for name in Run.__annotations__}), choose_device(args.device)
    )
    return 0
