"""Clouds as text with a point on each row: XYZ, PTS, CSV and their kin."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from odin_engine.errors import OdinError
from odin_engine.formats.colours import unit_colours
from odin_engine.formats.columns import Header, cells, guessed_columns, is_number
from odin_engine.formats.parts import check_complete, check_marks, open_text
from odin_engine.scan import Scan

# A spreadsheet's #N/A or #DIV/0! is a lost value, not a comment.
REMARK = re.compile(r'\s*(//|#(?!N/A|[A-Z/0]+[!?]))|[\s;,|"\x1a]*$')
# A comma comes last, because beside any other separator it is a decimal comma. None is white space.
SEPARATORS = (";", "|", "\t", None, ",")
LONGEST_PREAMBLE, ROWS_PER_BLOCK = 1000, 4096

Line = tuple[int, str]
"""With its number."""


def read_table(path: Path, columns: str = "") -> Scan:
    check_marks(path, b"\n", b"\r")
    with open_text(path) as file:
        lines = enumerate((line.replace("\N{MINUS SIGN}", "-") for line in file), 1)
        opening = list(islice(lines, LONGEST_PREAMBLE))
        start, separator = _first_row(opening)
        header = Header.above(opening[start][1], [line for _, line in opening[:start]], separator)
        named = header.chosen(columns) if columns else header.named()
        places = named or _numeric_places(opening[start:], separator, header.has_index)
        # PTS has each station's count on a line of its own.
        counts = [] if path.suffix.lower() != ".pts" else [0]
        body = chain(
            (line for line in opening[:start] if counts and line[1].strip().isdigit()), opening[start:], lines
        )
        blocks = iter(lambda: list(islice(body, ROWS_PER_BLOCK)), [])
        width = len(cells(opening[start][1], separator))
        values = np.concatenate([_read(block, separator, places, width, counts) for block in blocks])
    check_complete(len(values), sum(counts), "points")
    if not named:
        values = values[:, guessed_columns(values, header, intensity_first=bool(counts))]
    _check_thousands(values[:, :3])
    return Scan(values[:, :3], colours=unit_colours(values[:, 3:]) if values.shape[1] > 3 else None)


def _first_row(lines: list[Line]) -> tuple[int, str | None]:
    """Where the points begin, and what separates their numbers."""
    for place, (number, line) in enumerate(lines):
        for separator in () if REMARK.match(line) or Header.is_numbered(line) else SEPARATORS:
            numeric = [is_number(cell) for cell in cells(line, separator)]
            # "1, 2, 3" has no decimal commas, and words between spaces are a title, even with numbers.
            if (separator in (None, "\t") and re.search(r",\s|\s,", line)) or not (separator or numeric[0]):
                continue
            if sum(numeric) >= 3:
                return place, separator
            if sum(numeric) == 2 and len(numeric) == 3:
                raise _not_a_point(number, line)
    raise OdinError("No row holds the three numbers x, y and z. The file must be text in UTF-8 or ASCII.")


def _numeric_places(opening: list[Line], separator: str | None, has_index: bool) -> list[int]:
    """The numbers of the first row, after any labels. A number that is spoilt must not pass for a label."""
    places = [
        at for at, cell in enumerate(cells(opening[0][1], separator)) if is_number(cell) and at >= has_index
    ]
    labels = (cell for _, line in opening for cell in cells(line, separator)[has_index : places[0]])
    if places[2:3] != [places[0] + 2] or any(
        is_number(re.sub(r"[\s.,'\N{FULLWIDTH FULL STOP}]", "", cell)) for cell in labels
    ):
        raise _not_a_point(*opening[0])
    return places[:10]


def _read(
    block: list[Line], separator: str | None, places: list[int], width: int, counts: list[int]
) -> np.ndarray:
    # numpy is several times faster, but takes only plain numbers, and warns of a block that is blank.
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        values = np.loadtxt([line for _, line in block], delimiter=separator, comments=None, ndmin=2)
        if values.shape[1] == width:
            return values[:, places]

    def rows() -> Iterator[list[float]]:
        for number, line in block:
            row = cells(line if separator == "," else line.replace(",", "."), separator)
            if counts and line.strip().isdigit():
                counts.append(int(line))
            elif not REMARK.match(line):
                try:
                    yield [float(row[place]) for place in places]
                except (IndexError, ValueError):
                    raise _not_a_point(number, line) from None
                if "".join(row[width:]).strip():
                    raise _not_a_point(number, line)

    return np.fromiter(rows(), np.dtype((np.float64, len(places))))


def _check_thousands(points: np.ndarray) -> None:
    """Read as decimals, numbers over a thousand would be the only fractions, and the smallest numbers."""
    sizes = np.abs(points[:: 1 + len(points) // 10_000])
    fractions, wholes = sizes[sizes % 1 > 0], sizes[sizes % 1 == 0]
    if len(fractions) and fractions.min() > 1 and 10 * fractions.max() < wholes.max(initial=0) < 1000:
        digits = f"{fractions[0]:.3f}".replace(".", ",")
        raise OdinError(
            f"The comma or dot in numbers like {digits} seems to be a thousands separator. Remove it."
        )


def _not_a_point(number: int, line: str) -> OdinError:
    return OdinError(f"Line {number:,} is cut off, or is not a row of plain numbers: '{line.strip()[:80]}'")
