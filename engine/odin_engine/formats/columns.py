"""Which of a table's columns hold the position and the colour. Where that is not certain, the user says."""

import csv
import re
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from odin_engine.errors import OdinError

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
TITLES = (
    *("x", "y", "z", "r|red|rf", "g|green|gf", "b|blue|bf"),
    *("px|points:0|east(ing)?", "py|points:1|north(ing)?", "pz|points:2|elev(ation)?|height"),
)
"""The last three stand in for the first three."""
AROUND_A_TITLE = re.compile(
    r"^(position|pos|point|coord)[ ._]?(?=[xyz])|[ ._]?(coordinate|coord|pos)$|_(m|cm|mm)$"
)
UNNAMED = re.compile(r"(v|var|col|column|field)?[ _]?\d*")
FEWEST_ROWS_TO_JUDGE = 10


def cells(line: str, separator: str | None) -> list[str]:
    if '"' in line:
        return next(csv.reader([line.strip()], delimiter=separator or " ", skipinitialspace=True))
    return line.split(separator)


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None


@dataclass(frozen=True)
class Header:
    titles: list[str]
    """In lower case, one for each column, or none."""
    row: list[str]
    """The first point's cells."""

    @staticmethod
    def is_numbered(line: str) -> bool:
        """As pandas titles columns that have no names."""
        titles = re.split(r" *[,;\t] *", line.replace('"', "").strip(",; \t\n"))
        return len(titles) >= 3 and titles == list(map(str, range(len(titles))))

    @classmethod
    def above(cls, row: str, preamble: list[str], separator: str | None) -> "Header":
        """The nearest line that names x, y and z, or else the last line if it has a title for each column."""
        first = [cell.strip() for cell in cells(row.rstrip(",;| \t\n"), separator)]
        lines = [
            re.sub(r"\(.*?\)|\[.*?\]", "", line.lower()).lstrip("#/ ").rstrip(",;| \t\n")
            for line in reversed(preamble)
        ]
        candidates = [[title.strip() for title in cells(line, separator)] for line in lines if line.strip()]
        for titles in candidates:
            if _places(titles):
                return cls(_aligned(titles, len(first)), first)
        # Three words over three numbers are more likely a title.
        fits = candidates and len(candidates[0]) == len(first) and (separator or len(first) > 3)
        return cls(candidates[0] if fits else [], first)

    @property
    def has_index(self) -> bool:
        return self.titles[:2] == ["", "0"]

    def named(self) -> list[int]:
        """The places of x, y and z, and then of any colour. None if the columns have no names."""
        if not (places := _places(self.titles)) and not all(map(UNNAMED.fullmatch, self.titles)):
            raise self.unsure("The header does not name x, y and z once each.")
        return places

    def chosen(self, columns: str) -> list[int]:
        names = [name.strip().lower() for name in columns.split(",")]
        known = {title: at for at, title in enumerate(self.titles) if self.titles.count(title) == 1}
        known |= {str(at + 1): at for at in range(len(self.row))}
        if len(names) not in (3, 6) or not known.keys() >= set(names):
            raise self.unsure(f"'{columns}' is not three or six of the file's columns.")
        return [known[name] for name in names]

    def unsure(self, cause: str) -> OdinError:
        shown = [title or cell for title, cell in zip(self.titles or self.row, self.row, strict=True)]
        listed = ", ".join(f"{at} ({text[:30]})" for at, text in enumerate(shown[:30], 1))
        return OdinError(
            f"{cause} The columns are {listed}. List those of x, y and z, and then of any r, g and b, "
            "by number or title in --columns, or in Import Scan's Columns."
        )


def guessed_columns(values: np.ndarray, header: Header, intensity_first: bool) -> list[int]:
    """For numbers with no titles: a position, perhaps after a row number, and then any 8-bit colour."""
    sample, start = values[:: 1 + len(values) // 10_000], 0
    whole = (sample == sample.round()).all(0)
    if len(values) >= FEWEST_ROWS_TO_JUDGE and values.shape[1] > 3:
        steps = np.diff(values[:, 0])
        if (steps == 1).all():
            start = 1
        elif (steps > 0).all() or (whole[0] and not whole[1:4].all()):
            raise header.unsure("The first number may be an ID, a time or a colour.")
        if values.shape[1] >= start + 6 and np.allclose(
            np.square(sample[:, start : start + 3]).sum(1), 1, 0.01
        ):
            raise header.unsure("The first three numbers may be a normal.")
    position, is_byte = [start, start + 1, start + 2], whole & ((sample >= 0) & (sample <= 255)).all(0)
    after = range(start + 3 + (intensity_first and values.shape[1] % 3 == 1), values.shape[1] - 2)
    firsts = [at for at in after if is_byte[at : at + 3].all() and sample[:, at : at + 3].max() > 1]
    if len(firsts) > 1 and (sample[:, firsts[0] + 3] < 255).any():
        # Of four bytes that end in no alpha, one is an intensity. A colour's channels rise and fall together.
        apart = np.diff(sample[:, firsts[0] : firsts[0] + 4]).std(0)[[0, 2]]
        if apart.max() <= 1.5 * apart.min():
            raise header.unsure("An intensity may come before the colour or after it.")
        firsts = firsts[int(apart[0] > apart[1]) :]
    return position + [firsts[0] + channel for channel in range(3)] if firsts else position


def _places(titles: list[str]) -> list[int]:
    bare = [AROUND_A_TITLE.sub("", title) for title in titles]
    found = [[at for at, title in enumerate(bare) if re.fullmatch(pattern, title)] for pattern in TITLES]
    axes = [own or stand_in for own, stand_in in zip(found[:3], found[6:], strict=True)]
    wanted = axes + found[3:6] if all(found[3:6]) else axes
    return [places[0] for places in wanted] if all(len(places) == 1 for places in wanted) else []


def _aligned(titles: list[str], width: int) -> list[str]:
    """Titles may hold spaces. Only known ones at the ends of such a line are sure of their columns."""
    if len(titles) == width:
        return titles
    known = re.compile("|".join(TITLES)).fullmatch
    leading, trailing = (list(takewhile(known, filter(None, order))) for order in (titles, titles[::-1]))
    if len(titles) < width:
        # R leaves its column of row numbers untitled, and others leave out what follows the position.
        return [] if titles[:3] == ["x", "y", "z"] else ["?"] * width
    trailing = trailing[: max(0, width - len(leading))]
    return (leading + ["?"] * (width - len(leading) - len(trailing)) + trailing[::-1])[:width]
