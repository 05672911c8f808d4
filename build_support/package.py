"""The extension zip: the add-on, the engine as a wheel, and the engine's locked dependencies."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path

from build_support import ROOT
from build_support.wheels import PIP_PLATFORMS, fetch_locked, pip

THIS_PLATFORM = {"linux": "linux-x64", "darwin": "macos-arm64", "win32": "windows-x64"}[sys.platform]
NO_ENGINE = "none"
"""In place of a platform: the add-on alone, for a user who sets Engine Python."""
MANIFEST = "blender_manifest.toml"
LEGAL = ("LICENSE", "NOTICE")
FIRST_BLENDER_ON_ANOTHER_PYTHON = "5.1.0"


def copy_source(source: Path, target: Path, *root_files: str) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in root_files:
        shutil.copy(ROOT / name, target)


def stage_add_on(folder: Path) -> None:
    """Lay the add-on out as Blender wants it, with the manifest beside `__init__.py`."""
    copy_source(ROOT / "blender_odin", folder, MANIFEST, *LEGAL)


def build_engine_wheel(folder: Path) -> None:
    # From a copy, because setuptools keeps deleted files in the build folder that it leaves behind.
    with tempfile.TemporaryDirectory() as project:
        copy_source(ROOT / "engine", Path(project, "engine"))
        for name in ("pyproject.toml", *LEGAL):
            shutil.copy(ROOT / name, project)
        pip("wheel", "--no-deps", "--wheel-dir", folder, project)


def bundle_engine(platform: str, stage: Path) -> None:
    fetch_locked(platform, stage / "wheels")
    build_engine_wheel(stage / "wheels")
    added = {
        "platforms": [platform],
        "wheels": [f"./wheels/{wheel.name}" for wheel in sorted((stage / "wheels").iterdir())],
        "blender_version_max": FIRST_BLENDER_ON_ANOTHER_PYTHON,
    }
    header = "".join(f"{key} = {json.dumps(value)}\n" for key, value in added.items())
    (stage / MANIFEST).write_text(header + (ROOT / MANIFEST).read_text())


def build_zip(platform: str, output: Path) -> Path:
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        stage = Path(scratch, "odin")
        stage_add_on(stage)
        flags = []
        if platform != NO_ENGINE:
            bundle_engine(platform, stage)
            flags.append("--split-platforms")
        blender_ext("build", "--source-dir", stage, "--output-dir", scratch, *flags)
        (built,) = Path(scratch).glob("*.zip")
        blender_ext("validate", built)
        return Path(shutil.move(built, output / built.name))


def blender_ext(*arguments: str | Path) -> None:
    """Run the program behind `blender --command extension`, from the bpy module."""
    (script,) = (file for file in files("bpy") or () if file.name == "blender_ext.py")
    subprocess.run([sys.executable, str(script.locate()), *arguments], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="build.py zip", description=__doc__)
    parser.add_argument("--platform", choices=[*PIP_PLATFORMS, NO_ENGINE], default=THIS_PLATFORM)
    print(build_zip(parser.parse_args().platform, ROOT / "dist"))
