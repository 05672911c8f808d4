"""Fetching PyTorch's CUDA build, whole or not at all."""

import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import bpy

from ..engine.cuda_store import build_folder, bundled_torch, empty_store, scratch_folder, store
from ..engine.interpreter import bundled_interpreter
from ..errors import UserError
from ..work import Progress, Work
from . import doctor

PYTORCH_INDEXES = "https://download.pytorch.org/whl"
DOWNLOAD_GB = {"13.0": 1.9, "12.6": 2.6} if sys.platform == "win32" else {"13.0": 2.5, "12.6": 3.5}
DISK_PER_DOWNLOAD = 3
"""The wheels, and up to twice their size unpacked."""
DOWNLOAD_SHARE = 0.8
OFFLINE = "To download GPU support, turn on Allow Online Access under System in the preferences."
CAUSES = {
    "No space left": "The disk is full.",
    "DO NOT MATCH THE HASHES": "The download was cut off or damaged. Try again.",
    "not enough bytes": "The download was cut off. Try again.",
    "IncompleteRead": "The download was cut off. Try again.",
    "Retrying (Retry(total=0": "{index} cannot be reached.",
    "No matching distribution": "{index} has no PyTorch {version} for this system and this Blender's Python.",
}
"""By pip's words, in order: it also finds no distribution when it cannot reach the index."""


@dataclass(frozen=True)
class Download:
    cuda: str
    indexes: str

    @property
    def index(self) -> str:
        return f"{self.indexes.rstrip('/')}/cu{self.cuda.replace('.', '')}"

    @property
    def gigabytes(self) -> float:
        return DOWNLOAD_GB[self.cuda]

    @property
    def disk_gigabytes(self) -> float:
        return DISK_PER_DOWNLOAD * self.gigabytes


def require_online() -> None:
    if not bpy.app.online_access:
        raise UserError(OFFLINE)


def install(download: Download) -> Work[None]:
    wheels, staged = scratch_folder(), scratch_folder()
    try:
        empty_store()
        wheels.mkdir(parents=True)
        if shutil.disk_usage(store()).free < download.disk_gigabytes * 1e9:
            raise UserError(f"{download.disk_gigabytes:.0f} GB must be free on the disk of {store()}.")
        yield from fetch(download, wheels, staged)
        trial = yield from doctor.diagnose(bundled_interpreter().preferring(staged), "Checking", 0.95)
        if not trial["cuda"]:
            raise UserError(trial["obstacle"])
        staged.rename(build_folder())
        doctor.asked, doctor.answer = bundled_interpreter().preferring(build_folder()), trial
    except (OSError, UserError) as error:
        raise UserError(f"GPU support was not installed. {error}") from error
    finally:
        for folder in (wheels, staged):
            shutil.rmtree(folder, ignore_errors=True)


def fetch(download: Download, wheels: Path, staged: Path) -> Work[None]:
    arguments = bundled_torch(), download.index, str(wheels), str(staged)
    pip = bundled_interpreter().start("odin_engine.gpu.fetch", *arguments)
    try:
        while pip.is_alive():
            require_online()
            yield (
                Progress("Unpacking", DOWNLOAD_SHARE, waiting=True)
                if staged.exists()
                else progress(download, wheels)
            )
        if pip.process.returncode:
            log, unexplained = pip.last_words(), pip.cause_of_death()
            causes = (cause for words, cause in CAUSES.items() if words in log)
            texts = (cause.format(index=download.index, version=bundled_torch()) for cause in causes)
            raise UserError(next(texts, unexplained))
    finally:
        pip.stop()


def progress(download: Download, wheels: Path) -> Progress:
    """From the files, because the pip of Blender 4 cannot report its progress to a program."""
    sizes: dict[str, int] = {}
    # pip copies each wheel out of a folder of its own, and then removes that.
    with suppress(FileNotFoundError):
        for wheel in wheels.rglob("*.whl"):
            sizes[wheel.name] = max(sizes.get(wheel.name, 0), wheel.stat().st_size)
    done = sum(sizes.values()) / 1e9
    text = f"Downloading: {done:.2f} of about {download.gigabytes} GB"
    return Progress(text, DOWNLOAD_SHARE * min(done / download.gigabytes, 1), waiting=True)
