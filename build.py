"""Build, test or demonstrate ODin, from a bare Python: 3.11 for Blender 4.5, or 3.13 for Blender 5.2."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / (".venv-5.2" if sys.version_info[:2] == (3, 13) else ".venv")
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

COMMANDS = """commands:
  zip [OPTIONS]       extension zips, in dist/ (the default: this platform's CPU zip)
  index [FOLDER]      make a folder of zips into an extension repository
  try ZIP [SCAN]      install a zip into a bare Blender, and register SCAN or a sample
  lock [OPTIONS]      rewrite the hashed wheel lists from wheels/pins.txt
  demo [SCAN]         register SCAN, or a sample, and save a .blend and a picture in demo/
  test [PYTEST ARGS]  the tests
  lint                ruff on all code; mypy and import-linter on the source
"""
ZIP_MODULES = {"zip": "package", "index": "index", "try": "trial", "lock": "wheels"}


def install_for_zips() -> None:
    import tomllib  # Late, so that an older Python is told which one to use.

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    run_module("pip", "install", *project["optional-dependencies"]["zips"])


def install_everything() -> None:
    run_module("pip", "install", "--editable", ".[zips,dev]")
    # VPoser's oracle in the tests. What it would bring with it is for training and drawing.
    run_module(
        "pip", "install", "--no-deps", "human-body-prior==0.8.5.0", "torchgeometry==0.1.2", "configer==1.3.1"
    )


def set_up(zips_only: bool) -> None:
    """Install what pyproject.toml asks for, unless neither it nor this file has changed since last time."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + Path(__file__).read_bytes()
    stamp = VENV / ("installed-for-zips" if zips_only else "installed")
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if not PYTHON.exists():
        if sys.version_info[:2] not in ((3, 11), (3, 13)):
            sys.exit(f"Blender's bpy module needs Python 3.11 or 3.13, and this is {sys.version.split()[0]}.")
        venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
    if zips_only:
        install_for_zips()
    else:
        install_everything()
    stamp.write_bytes(wanted)


def run(command: list[str], folder: Path = ROOT) -> None:
    environment = os.environ if folder == ROOT else {**os.environ, "PYTHONPATH": str(ROOT)}
    if status := subprocess.call(command, cwd=folder, env=environment):
        sys.exit(status)


def run_module(*arguments: str, folder: Path = ROOT) -> None:
    run([str(PYTHON), "-m", *arguments], folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=COMMANDS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", nargs="?", default="zip", choices=[*ZIP_MODULES, "demo", "test", "lint"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    request = parser.parse_args()
    set_up(zips_only=request.command in ZIP_MODULES)
    if request.command == "test":
        run_module("pytest", *request.arguments)
    elif request.command == "lint":
        run_module("ruff", "check")
        run_module("ruff", "format", "--check")
        run_module("mypy")
        run([str(PYTHON.with_name("lint-imports"))])
    else:
        module = ZIP_MODULES.get(request.command, request.command)
        run_module(f"build_support.{module}", *request.arguments, folder=Path.cwd())


if __name__ == "__main__":
    main()
