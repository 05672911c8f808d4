"""The wheels that each zip bundles: resolved by uv from `wheels/pins.txt`, and fetched by pip."""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from build_support import ROOT, BuildError
from build_support.targets import OLDEST_MACOS, TARGETS, Target

WHEELS = ROOT / "wheels"
PYTORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
BLENDERS_OWN = ("numpy", "setuptools", "zstandard")
"""Never bundled, because they would take the place of Blender's for every extension."""


def engine_requirements() -> list[str]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]


def run_tool(tool: str, *arguments: str | Path) -> str:
    command = [sys.executable, "-m", tool, "--quiet", *arguments]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{OLDEST_MACOS}.0"}
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment)
    if done.returncode:
        raise BuildError(done.stderr.strip())
    return done.stdout


def pip(*arguments: str | Path) -> None:
    run_tool("pip", *arguments)


def download(target: Target, folder: Path, *requirements: str | Path) -> list[Path]:
    command = ["download", "--no-deps", "--only-binary=:all:", f"--python-version={target.blender.python}"]
    command += [f"--platform={tag}" for tag in target.platform.wheel_tags]
    try:
        pip(*command, "--dest", folder, *requirements)
    except BuildError as error:
        # PyPI lacks this one build. Asking second lets a mirror that has it work with no internet.
        if "+cpu" not in str(error):
            raise
        pip(*command, "--dest", folder, "--extra-index-url", PYTORCH_CPU_INDEX, *requirements)
    return sorted(folder.glob("*.whl"))


def lock_of(target: Target) -> Path:
    return WHEELS / f"{target.name}.txt"


def pins_for(target: Target) -> dict[str, str]:
    lines = (WHEELS / "pins.txt").read_text().splitlines()
    pins = {
        pin.name: str(pin.specifier).removeprefix("==")
        for pin in (Requirement(line) for line in lines if not line.startswith("#"))
        if not pin.marker or pin.marker.evaluate({"python_version": target.blender.python})
    }
    return pins | {"torch": pins["torch"] + target.platform.torch_build}


def heading_for(target: Target) -> str:
    """It has a digest of all that the lock follows from, by which a stale one is told."""
    sources = (sorted(engine_requirements()), sorted(pins_for(target).items()), target.blender.numpys)
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()
    return f"# Written by `python build.py lock`, from {digest[:12]}."


def fetch_locked(target: Target, folder: Path) -> list[Path]:
    if not lock_of(target).read_text().startswith(heading_for(target)):
        raise BuildError(f"{lock_of(target).name} is out of date. Run `python build.py lock`.")
    return download(target, folder, "--require-hashes", "--requirement", lock_of(target))


def resolve(target: Target, numpy: str, scratch: Path) -> list[str]:
    """The lock's lines, for a Blender with this numpy. uv also looks for wheels in `scratch`."""
    # Three signs, because torch==2.13.0 is also met by 2.13.0+cpu.
    pins = [f"{name}==={version}" for name, version in (pins_for(target) | {"numpy": numpy}).items()]
    (scratch / "pins.in").write_text("\n".join(pins))
    (scratch / "engine.in").write_text("\n".join(engine_requirements()))
    run_tool(
        *("uv", "pip", "compile", f"{scratch}/engine.in", f"--constraint={scratch}/pins.in", "--upgrade"),
        *("--python-version", target.blender.python, "--python-platform", target.platform.in_uv),
        *("--python", sys.executable, "--only-binary=:all:", f"--find-links={scratch}"),
        *(f"--output-file={scratch}/pylock.toml", *(f"--no-emit-package={name}" for name in BLENDERS_OWN)),
    )
    lines = []
    for package in tomllib.loads((scratch / "pylock.toml").read_text())["packages"]:
        hashes = sorted({f"--hash=sha256:{wheel['hashes']['sha256']}" for wheel in package["wheels"]})
        lines.append(" ".join([f"{package['name']}==={package['version']}", *hashes]))
    return lines


def write_lock(target: Target) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if target.platform.torch_build:
            download(target, Path(scratch), f"torch==={pins_for(target)['torch']}")
        oldest, newest = (resolve(target, numpy, Path(scratch)) for numpy in target.blender.numpys)
    if differing := sorted(line.split()[0] for line in set(oldest) ^ set(newest)):
        raise BuildError(f"Pin a release that suits each numpy of {target.name}: {', '.join(differing)}.")
    lock_of(target).write_text("\n".join([heading_for(target), *newest, ""]))


def main() -> None:
    by_name = {target.name: target for target in TARGETS}
    parser = argparse.ArgumentParser(prog="build.py lock", description=__doc__)
    parser.add_argument("--target", nargs="+", choices=by_name, help="default: those that have a lock")
    locked = [target.name for target in TARGETS if lock_of(target).exists()]
    for name in parser.parse_args().target or locked:
        write_lock(by_name[name])
        print(lock_of(by_name[name]), flush=True)


if __name__ == "__main__":
    main()
