"""Extension zips: the add-on, the engine as a wheel, and the engine's locked dependencies."""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import files
from itertools import product
from pathlib import Path

from build_support import ROOT, BuildError
from build_support.long_paths import shorten_paths
from build_support.targets import BLENDERS, PLATFORMS, THIS_PLATFORM, Target
from build_support.wheels import fetch_locked, lock_of, pip

NO_ENGINE = "none"
"""In place of a platform: the add-on alone, for a user who sets Engine Python."""
MANIFEST = "blender_manifest.toml"
LEGAL = ("LICENSE", "NOTICE")


def copy_source(source: Path, target: Path, *root_files: str) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in root_files:
        shutil.copy(ROOT / name, target)


def stage_add_on(folder: Path) -> None:
    """Lay the add-on out as Blender wants it, with the manifest beside `__init__.py`."""
    copy_source(ROOT / "blender_odin", folder, MANIFEST, *LEGAL)
    shutil.copy(ROOT / "engine/odin_engine/rigging/blending.py", folder / "rig/blending.py")


def stage_engine(folder: Path) -> None:
    """A copy to build from, because setuptools keeps deleted files in the build folder that it leaves."""
    copy_source(ROOT / "engine", folder / "engine")
    for name in ("pyproject.toml", *LEGAL):
        shutil.copy(ROOT / name, folder)


def mark_version(project: Path) -> None:
    """Put a digest of a staged engine's files in its version.

    Blender unpacks a wheel only if its version is new, and would pair a new add-on with an old engine.
    """
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, (project / "engine").rglob("*"))):
        digest.update(file.relative_to(project).as_posix().encode() + file.read_bytes())
    settings = project / "pyproject.toml"
    version = rf"\1+{digest.hexdigest()[:10]}"
    settings.write_text(re.sub(r'^(version = "[^"]+)', version, settings.read_text(), flags=re.MULTILINE))


def build_engine_wheel(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as project:
        stage_engine(Path(project))
        mark_version(Path(project))
        pip("wheel", "--no-deps", "--wheel-dir", folder, project)


def declare_target(target: Target, stage: Path) -> None:
    declared = {
        "platforms": [target.platform.in_blender],
        "wheels": [f"./wheels/{wheel.name}" for wheel in sorted((stage / "wheels").iterdir())],
        **target.blender.limits,
    }
    added = [f"{key} = {json.dumps(value)}" for key, value in declared.items()]
    lines = (stage / MANIFEST).read_text().splitlines()
    kept = [line for line in lines if line.partition(" ")[0] not in declared]
    (stage / MANIFEST).write_text("\n".join([*added, *kept, ""]))


def build_zip(target: Target | None, output: Path) -> Path:
    """With no target, the zip has no engine."""
    manifest = tomllib.loads((ROOT / MANIFEST).read_text())
    name = f"{manifest['id']}-{manifest['version']}{f'-{target.name}' if target else ''}.zip"
    output.mkdir(parents=True, exist_ok=True)
    # Beside the result, which then appears whole, and because the system's folder may be held in memory.
    with tempfile.TemporaryDirectory(prefix=".", dir=output) as folder:
        scratch = Path(folder).resolve()
        stage = scratch / "odin"
        stage_add_on(stage)
        if target:
            for wheel in fetch_locked(target, stage / "wheels"):
                if target.platform.name == "windows-x64":
                    shorten_paths(wheel)
            build_engine_wheel(stage / "wheels")
            declare_target(target, stage)
        blender_ext("build", "--source-dir", stage, "--output-filepath", scratch / name)
        blender_ext("validate", scratch / name)
        return (scratch / name).replace(output / name)


def blender_ext(*arguments: str | Path) -> None:
    """Run the program behind `blender --command extension`, from the bpy module. Warnings are failures."""
    (script,) = (file for file in files("bpy") or () if file.name == "blender_ext.py")
    command = [sys.executable, str(script.locate()), *map(str, arguments), "--output-type=JSON"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    faults = [text for kind, text in messages if kind in ("WARN", "ERROR", "FATAL_ERROR")]
    if faults or done.returncode:
        raise BuildError("\n".join([f"Blender's `extension {arguments[0]}` failed.", *faults]))


def chosen_targets(platforms: list[str], blenders: list[str]) -> list[Target]:
    targets = [Target(PLATFORMS[name], BLENDERS[lts]) for name, lts in product(platforms, blenders)]
    for target in targets:
        if not lock_of(target).exists():
            raise BuildError(
                f"{target.name} has no lock yet. Run `python build.py lock --target {target.name}`."
            )
    return targets


def main() -> None:
    parser = argparse.ArgumentParser(prog="build.py zip", description=__doc__)
    parser.add_argument("--platform", nargs="+", choices=[*PLATFORMS, NO_ENGINE], default=[THIS_PLATFORM])
    parser.add_argument(
        "--blender",
        nargs="+",
        choices=BLENDERS,
        default=["4.5"],
        help="4.5 (the default) serves 4.2 to 5.0, and 5.2 serves 5.1 and later",
    )
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="default: dist/")
    request = parser.parse_args()
    for target in chosen_targets([name for name in request.platform if name != NO_ENGINE], request.blender):
        print(f"Fetching and packing the wheels for {target.name}...", flush=True)
        print(build_zip(target, request.out), flush=True)
    if NO_ENGINE in request.platform:
        print(build_zip(None, request.out))


if __name__ == "__main__":
    main()
