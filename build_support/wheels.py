"""The wheels that each zip bundles: locked by hash from `wheels/pins.txt`, and fetched by pip."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.utils import parse_wheel_filename

from build_support import ROOT

WHEELS = ROOT / "wheels"
PYTHON_VERSION = "3.11"
PIP_PLATFORMS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux2014_x86_64"),
    "macos-arm64": ("macosx_14_0_arm64",),
    "windows-x64": ("win_amd64",),
}
"""Blender's name for each platform, and the wheel tags that run on it."""


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def download(platform: str, folder: Path, *requirements: str | Path) -> list[Path]:
    # pip follows dependencies by this machine's markers, not the target's, so the lists name every wheel.
    target = [f"--platform={tag}" for tag in PIP_PLATFORMS[platform]] + [f"--python-version={PYTHON_VERSION}"]
    pip("download", "--no-deps", "--only-binary=:all:", *target, "--dest", folder, *requirements)
    return sorted(folder.glob("*.whl"))


def fetch_locked(platform: str, folder: Path) -> None:
    download(platform, folder, "--require-hashes", "--requirement", WHEELS / f"{platform}.txt")


def write_lock(platform: str) -> None:
    pins = [line for line in (WHEELS / "pins.txt").read_text().splitlines() if not line.startswith("#")]
    if platform == "linux-x64":
        # The plain Linux release is the CUDA build, which needs gigabytes of NVIDIA wheels.
        pins = [f"{pin}+cpu" if pin.startswith("torch==") else pin for pin in pins]
    lines = ["# Written by `python build.py lock`."]
    with tempfile.TemporaryDirectory() as folder:
        for wheel in download(platform, Path(folder), *pins):
            name, version, *_ = parse_wheel_filename(wheel.name)
            lines.append(f"{name}=={version} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}")
    (WHEELS / f"{platform}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for name in PIP_PLATFORMS:
        write_lock(name)
