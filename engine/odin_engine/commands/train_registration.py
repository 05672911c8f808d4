"""`odin train registration`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, help="a folder of motion clips in AMASS's layout")
    parser.add_argument("--out", type=Path, default=Path("runs/registration"), help="run again to resume")
    parser.add_argument("--steps", type=int, default=7000)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--learning-rate", type=float, default=4e-3)
    parser.add_argument("--start", type=Path, help="weights to carry on from, such as the shipped ones")
    parser.add_argument("--seed", type=int, default=0, help="picks the scans; change it with --start")
    parser.add_argument("--compile", action="store_true", help="faster, but needs a C++ compiler")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def run(args: argparse.Namespace) -> int:
    from odin_engine.device import choose_device
    from odin_engine.training.loop import Schedule
    from odin_engine.training.registration.run import train_denoiser

    schedule = Schedule(args.out, args.steps, args.learning_rate)
    device = choose_device(args.device)
    train_denoiser(args.clips, schedule, device, args.batch_size, args.start, args.compile, args.seed)
    return 0
