"""`odin train resampler`."""

import argparse
from pathlib import Path

from odin_engine.commands.arguments import add_device
from odin_engine.errors import OdinError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("meshes", nargs="?", type=Path, help="a folder of clean meshes to learn from as well")
    parser.add_argument("--out", type=Path, default=Path("runs/resampler"), help="run again to resume")
    parser.add_argument("--steps", type=int, default=2800)
    parser.add_argument("--shapes", type=int, default=240, help="how many solids and bodies to generate")
    parser.add_argument("--batch-size", type=int, default=3, help="patches of 512 points in each step")
    parser.add_argument("--learning-rate", type=float, default=4e-3)
    parser.add_argument("--start", type=Path, help="weights to carry on from, such as the shipped ones")
    parser.add_argument("--seed", type=int, default=0, help="picks the shapes; change it with --start")
    parser.add_argument("--fixed-heat", action="store_true", help="leave the forward process unlearnt")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    from odin_engine.device import choose_device
    from odin_engine.training.loop import Schedule
    from odin_engine.training.resampler.meshes import read_meshes
    from odin_engine.training.resampler.run import Recipe, train_resampler

    if min(args.steps, args.shapes, args.batch_size) < 1 or args.seed < 0:
        raise OdinError("--steps, --shapes and --batch-size must be at least 1, and --seed at least 0.")
    meshes = read_meshes(args.meshes) if args.meshes else ()
    recipe = Recipe(args.shapes, args.batch_size, meshes, args.start, args.fixed_heat, args.seed)
    schedule = Schedule(args.out, args.steps, args.learning_rate, validate_every=400)
    train_resampler(recipe, schedule, choose_device(args.device))
    return 0
