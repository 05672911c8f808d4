"""Set up `.venv` from a bare Python 3.11, then build, test or demonstrate ODin."""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

COMMANDS = """commands:
  zip [--platform P]  the CPU extension zip, in dist/ (the default)
  demo [SCAN]         register SCAN, or a sample, and save a .blend and a picture in demo/
  test [PYTEST ARGS]  the tests
  lint                ruff on all code and mypy on the source
  lock                rewrite the hashed wheel lists from wheels/pins.txt
"""


def set_up() -> None:
    """Install what pyproject.toml asks for, unless neither it nor this file has changed since last time."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + Path(__file__).read_bytes()
    stamp = VENV / "installed"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if not PYTHON.exists():
        if sys.version_info[:2] != (3, 11):
            sys.exit(f"Blender 4.5's bpy module needs Python 3.11, and this is {sys.version.split()[0]}.")
        venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
    run_module("pip", "install", "--editable", ".[dev]")
    # VPoser's oracle in the tests. What it would bring with it is for training and drawing.
    run_module(
        "pip", "install", "--no-deps", "human-body-prior==0.8.5.0", "torchgeometry==0.1.2", "configer==1.3.1"
    )
    stamp.write_bytes(wanted)


def run_module(*arguments: str) -> None:
    if status := subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=COMMANDS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", nargs="?", default="zip", choices=["zip", "demo", "test", "lint", "lock"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    request = parser.parse_args()
    set_up()
    match request.command:
        case "zip":
            run_module("build_support.package", *request.arguments)
        case "demo":
            run_module("build_support.demo", *(str(Path(scan).resolve()) for scan in request.arguments))
        case "test":
            run_module("pytest", *request.arguments)
        case "lint":
            run_module("ruff", "check")
            run_module("ruff", "format", "--check")
            run_module("mypy")
        case "lock":
            run_module("build_support.wheels")


if __name__ == "__main__":
    main()
