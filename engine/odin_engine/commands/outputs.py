"""Where each input's result goes, and whether it may take the place of the file that is there.

A result carries a stamp, in a PLY's comment or an archive's: digests of its input's path, of that input's
state and the options, and of the result's own bytes. So nothing is kept beside it, and no path is given away.
"""

import hashlib
import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole

DIGITS = 16
UNSEALED = b"0" * DIGITS
STAMP = re.compile(rb"ODin (?P<source>\w{16}) (?P<state>\w{16}) (?P<seal>\w{16})")
STAMP_WITHIN_BYTES = 256
"""Of either end of the file."""


@dataclass(frozen=True)
class Output:
    source: Path
    target: Path
    stamp: bytes
    """For the writer to put in the result."""

    @classmethod
    def of(cls, source: Path, target: Path, settings: object) -> "Output":
        # From the result's folder, so that the two can be moved together. Another drive has no such path.
        path, state = str(source.resolve()), repr(settings)
        with suppress(ValueError):
            path = Path(os.path.relpath(path, target.parent.resolve())).as_posix()
        with suppress(OSError):
            state += f"{source.stat().st_size} {source.stat().st_mtime_ns}"
        return cls(
            source,
            target,
            b"ODin %s %s %s" % (_digest(os.fsencode(path)), _digest(os.fsencode(state)), UNSEALED),
        )

    def write(self, content: bytes) -> None:
        with write_whole(self.target) as file:
            file.write(content.replace(self.stamp, self.stamp[:-DIGITS] + _digest(content), 1))

    def is_current(self) -> bool:
        """Whether the target is the result of this input as it is now, with these options."""
        return self.target.is_file() and self._found_stamp() == self.stamp

    def check_replaceable(self) -> None:
        if not self.target.exists():
            return
        if not (found := self._found_stamp()):
            cause = "is not an unchanged result of this version of ODin"
        elif found.split()[1] != self.stamp.split()[1]:
            cause = "is the result of another input"
        else:
            return
        raise OdinError(f"{self.target} {cause}. Choose another --out, or replace it with --overwrite.")

    def _found_stamp(self) -> bytes | None:
        """Unsealed, and only if the target has not been changed since."""
        content = self.target.read_bytes()
        if not (found := STAMP.search(content[:STAMP_WITHIN_BYTES] + content[-STAMP_WITHIN_BYTES:])):
            return None
        stamp = found[0][:-DIGITS] + UNSEALED
        return stamp if _digest(content.replace(found[0], stamp, 1)) == found["seal"] else None


def as_compared(name: str) -> str:
    """Windows and macOS ignore the case of a file's name, and macOS how its accents are encoded."""
    return unicodedata.normalize("NFD", name.casefold())


def output_paths(sources: Sequence[Path], out_dir: Path, suffix: str) -> list[Path]:
    """`out_dir/<stem><suffix>` for each source; a stem that is taken gets -2, -3 and so on."""
    stems = {as_compared(source.stem) for source in sources}
    taken: set[str] = set()
    targets = []
    for source in sources:
        stem, number = source.stem, 1
        while as_compared(stem) in taken or (number > 1 and as_compared(stem) in stems):
            number += 1
            stem = f"{source.stem}-{number}"
        taken.add(as_compared(stem))
        targets.append(out_dir / f"{stem}{suffix}")
    return targets


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest()[:DIGITS].encode()
