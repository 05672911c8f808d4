"""Scan files as a sequence that reads each one only when it is asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from odin_engine.errors import OdinError
from odin_engine.formats.scans import READERS, read_scan
from odin_engine.scan import Scan


def natural_order(path: Path) -> list[Any]:
    """A sort key under which frame2 comes before frame10."""
    return [int(run) if odd % 2 else run for odd, run in enumerate(re.split(r"(\d+)", str(path).casefold()))]


@dataclass(frozen=True)
class ScanFiles(Sequence[Scan]):
    paths: list[Path]
    columns: str = ""

    @classmethod
    def in_order(cls, given: Sequence[Path], columns: str = "") -> "ScanFiles":
        """The files, and the scans in the folders, by the numbers in their names."""
        paths = [path for path in given if not path.is_dir()]
        for folder in filter(Path.is_dir, given):
            paths += [path for path in folder.glob("[!.]*") if path.suffix.lower() in READERS]
        if not paths:
            raise OdinError(f"There are no scan files in {', '.join(map(str, given))}.")
        return cls(sorted(paths, key=natural_order), columns)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        try:
            return read_scan(self.paths[index], self.columns)
        except OdinError as error:
            raise OdinError(f"{self.paths[index]}: {error}") from error
