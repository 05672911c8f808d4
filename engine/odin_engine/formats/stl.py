"""STL, binary and text. Every triangle has three vertices of its own."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from odin_engine.formats.parts import (
    check_complete,
    check_count,
    check_marks,
    content_lines,
    open_text,
    vertex_rows,
)
from odin_engine.scan import Scan

HEADER_BYTES = 84
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_stl(path: Path) -> Scan:
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    # Binary files may begin with "solid" too, but the top byte of their count is below any character.
    binary = len(header) == HEADER_BYTES and header[-1] < ord("\t")
    points = _binary_corners(path, int.from_bytes(header[-4:], "little")) if binary else _text_corners(path)
    return Scan(points, np.arange(len(points)).reshape(-1, 3))


def _binary_corners(path: Path, triangles: int) -> Float[np.ndarray, "corners 3"]:
    check_count(3 * triangles)
    records = np.fromfile(path, TRIANGLE, triangles, offset=HEADER_BYTES)
    check_complete(len(records), triangles, "triangles")
    return records["corners"].reshape(-1, 3).astype(np.float64)


def _text_corners(path: Path) -> Float[np.ndarray, "corners 3"]:
    check_marks(path, b"vertex", b"VERTEX")
    corners, line = [], ""
    with open_text(path) as file:
        for line in map(str.lower, content_lines(file)):
            if line.startswith("vertex"):
                corners.append(line.removeprefix("vertex"))
    if not line.startswith("end") or "solid" not in line:
        raise ValueError("it does not end with endsolid")
    return vertex_rows(corners)[0]
