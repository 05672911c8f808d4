"""Where the CUDA build of PyTorch is kept."""

import shutil
import sys
from functools import cache
from pathlib import Path
from uuid import uuid4

from ..errors import UserError
from ..user_folder import user_folder


def store() -> Path:
    return user_folder("gpu", create=False)


@cache
def bundled_torch() -> str:
    """Its version, without a suffix such as +cpu."""
    # Imported late, because it is slow to load and enabling does not need it.
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("torch").partition("+")[0]
    except PackageNotFoundError as error:
        raise UserError("PyTorch is missing. Reinstall ODin, or set Engine Python.") from error


def build_folder() -> Path:
    """Named for all that a build must match, so that after an upgrade a stale one is not found."""
    return store() / f"torch-{bundled_torch()}-py{sys.version_info.major}.{sys.version_info.minor}"


def holds_anything() -> bool:
    return any(store().glob("*"))


def installed_build() -> Path | None:
    return build_folder() if holds_anything() and build_folder().is_dir() else None


def scratch_folder() -> Path:
    """A new name that is never loaded. Short, because Windows limits the length of paths."""
    return store() / uuid4().hex[:6]


def empty_store() -> None:
    for folder in list(store().glob("*")):
        # Renamed first, so that a build which is only partly removed cannot be loaded.
        shutil.rmtree(folder.rename(scratch_folder()))
