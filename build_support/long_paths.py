"""Keep a wheel within Windows' limit on paths. Blender abandons a wheel at the first file it cannot write."""

import io
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from build_support import BuildError

LONGEST_PATH = 120
"""Windows allows 259 characters. Blender's folder for wheels takes 104, and the user's name the rest."""


def shorten_paths(wheel: Path) -> None:
    """Move the licences that lie too deep, as torch's do, into one archive beside the others.

    Deep C++ headers, as DracoPy's, are left out.
    """
    with ZipFile(wheel) as source:
        if max(map(len, source.namelist())) <= LONGEST_PATH:
            return
        names = [member.filename for member in source.infolist() if not member.is_dir()]
        (record,) = (name for name in names if name.partition("/")[2] == "RECORD")
        licences = record.replace("RECORD", "licenses/")
        deep = [name for name in names if len(name) > LONGEST_PATH]
        if others := [name for name in deep if not (name.startswith(licences) or name.endswith(".h"))]:
            raise BuildError(f"{others[0]}, in {wheel.name}, is too long a path for Windows.")

        folded = io.BytesIO()
        with ZipFile(folded, "w") as archive:
            for name in (name for name in deep if name.startswith(licences)):
                archive.writestr(name.removeprefix(licences), source.read(name))
        rows = [row for row in source.read(record).decode().splitlines() if row.split(",")[0] not in deep]
        with ZipFile(wheel.with_suffix(".short"), "w", ZIP_DEFLATED) as short:
            for name in names:
                if name not in (record, *deep):
                    short.writestr(source.getinfo(name), source.read(name))
            short.writestr(f"{licences}others.zip", folded.getvalue())
            short.writestr(record, "\n".join([*rows, f"{licences}others.zip,,", ""]))
    wheel.with_suffix(".short").replace(wheel)
