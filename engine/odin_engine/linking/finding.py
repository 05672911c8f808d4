"""Which file is meant, given a file or a folder as it was downloaded."""

import re
from pathlib import Path
from typing import NamedTuple

from odin_engine.errors import OdinError

MODEL_NAME = re.compile(r"(basicmodel_.*|smpl[hx]?_(neutral|female|male).*|model)\.(npz|pkl)", re.IGNORECASE)
GENDER_WORDS = {"neutral": "neutral", "female": "female", "f": "female", "male": "male", "m": "male"}
ARCHIVES = (".zip", ".tar", ".xz", ".gz", ".bz2")


class Stamped(NamedTuple):
    """A file as the key of a cache, so that one that has been replaced is read again."""

    path: Path
    written_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamped":
        if not path.is_file():
            raise OdinError(f"There is no file {path}.")
        return cls(path.absolute(), path.stat().st_mtime_ns)


def files_at(path: Path, name: re.Pattern[str], what: str) -> list[Path]:
    """The file itself, or those with such a name anywhere in the folder."""
    if not path.exists():
        raise OdinError(f"There is no file or folder {path}, which was named as the {what}.")
    if path.is_file():
        if path.suffix.lower() in ARCHIVES:
            raise OdinError(f"{path.name} is an archive. Unpack it, and name the folder as the {what}.")
        return [path]
    if found := sorted(file for file in path.rglob("[!.]*") if name.fullmatch(file.name)):
        return found
    raise OdinError(f"There is no {what} in the folder {path}. Name the file itself.")


def _only_one(files: list[Path], folder: Path, what: str) -> Path:
    if len(files) > 1:
        listed = ", ".join(str(file.relative_to(folder)) for file in files)
        raise OdinError(f"There is more than one {what} in {folder}. Name one of: {listed}.")
    return files[0]


def gender_of(file: Path) -> str | None:
    """From the file's name, or its folder's as in SMPL-H's `female/model.npz`. The contents do not say."""
    words = [*re.split(r"[^a-z]+", file.stem.lower()), file.parent.name.lower()]
    return next((GENDER_WORDS[word] for word in words if word in GENDER_WORDS), None)


def find_model(path: Path, gender: str | None) -> Path:
    """With no `gender`, the neutral model where there is one."""
    files = files_at(path, MODEL_NAME, "body model")
    # SMPL-X comes in both formats side by side.
    files = [file for file in files if file.suffix != ".pkl" or file.with_suffix(".npz") not in files]
    wanted = [file for file in files if gender_of(file) == (gender or "neutral")]
    if gender and not wanted and (present := sorted(set(filter(None, map(gender_of, files))))):
        raise OdinError(f"{path} has no {gender} body model, only {' and '.join(present)}.")
    return _only_one(wanted or files, path, "body model")
