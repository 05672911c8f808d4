"""The `odin` command."""

import argparse
import atexit
import gc
from collections.abc import Sequence
from importlib import import_module

from odin_engine.commands.batch import tell
from odin_engine.errors import OdinError
from odin_engine.notices import notices_to

COMMANDS = {
    "register": "fit the body to scans of people",
    "evaluate": "score registrations of scans against true ones",
    "resample": "denoise, upsample or thin point clouds",
    "doctor": "show the device and the versions, and why a GPU is not used",
    "check-gpu": "compare the GPU's results and speed with the CPU's",
    "build-body": "rebuild the built-in body from MakeHuman",
}
TRAINED = {
    "registration": "the ordered diffusion network",
    "tightness": "the network that finds the skin under clothes",
    "resampler": "the heat diffusion network",
    "prior": "the pose prior",
    "confidence": "the model of confidence",
}


def add_command(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, module: str, about: str
) -> None:
    command = import_module(f"odin_engine.commands.{module.replace('-', '_')}")
    parser = commands.add_parser(name, help=about, description=about)
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)


def _collect_garbage_seldom() -> None:
    """Python would search torch's objects for cycles again and again as they load, and once more at exit.

    That is a fifth of a short command's time.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _collect_garbage_seldom()
    parser = argparse.ArgumentParser(prog="odin", description="Register, resample and rig scans of people.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, about in COMMANDS.items():
        add_command(commands, name, name, about)
    trained = commands.add_parser("train", help="train a model").add_subparsers(
        required=True, metavar="MODEL"
    )
    for name, about in TRAINED.items():
        add_command(trained, name, f"train_{name}", f"train {about}")
    args = parser.parse_args(arguments)
    try:
        with notices_to(tell):
            return args.run(args)
    except (OdinError, OSError) as error:
        tell(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
