"""Arguments that several commands take."""

import argparse
from pathlib import Path


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")


def add_clips(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clips", type=Path, help="a folder of motion clips: AMASS .npz or BVH")
