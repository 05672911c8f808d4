"""`odin build-body`."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from odin_engine.errors import OdinError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("body.safetensors"))


def run(args: argparse.Namespace) -> int:
    if find_spec("anny") is None:
        raise OdinError('Building the body needs the anny package: pip install ".[body]"')
    from odin_engine.training.body.build import build_body

    print(f"Wrote {args.out}. Its people are reproduced to {1000 * build_body(args.out):.1f} mm RMS.")
    return 0
