"""The Point Cloud Library's PCD: text, binary and compressed."""

from pathlib import Path

import lzf
import numpy as np

from odin_engine.formats.parts import check_complete, check_count, columns_of
from odin_engine.scan import Scan

COLOUR_FIELDS = ("rgb", "rgba")


def read_pcd(path: Path) -> Scan:
    header, length = _read_header(path)
    count = int(header["width"][0]) * int(header["height"][0])
    check_count(count)
    records = _read_records(path.read_bytes()[length:], header, count)
    check_complete(len(records), count, "points")
    points = columns_of(records, "xyz")
    # A depth camera's cloud is a full image, with NaN where nothing was seen.
    seen = ~np.isnan(points).any(1)
    packed = [records[name][seen] for name in COLOUR_FIELDS if name in header["fields"]]
    return Scan(points[seen], colours=_unpack_colours(packed[0]) if packed else None)


def _read_header(path: Path) -> tuple[dict[str, list[str]], int]:
    """The values after each keyword, and the header's length in bytes."""
    header, length = {}, 0
    with path.open(encoding="latin-1", newline="") as file:
        for line in file:
            length += len(line)
            keyword, *values = line.lower().split() or [""]
            header[keyword] = values
            if keyword == "data":
                return header, length
    raise ValueError("its header has no DATA line")


def _record_layout(header: dict[str, list[str]], as_doubles: bool) -> np.dtype[np.void]:
    repeats = map(int, header.get("count", ["1"] * len(header["fields"])))
    fields = zip(header["fields"], header["type"], header["size"], repeats, strict=True)
    # Padding fields are all called "_".
    return np.dtype(
        [
            (
                f"_{place}" if name == "_" else name,
                "f8" if as_doubles else f"<{kind}{size}",
                (count,) * (count > 1),
            )
            for place, (name, kind, size, count) in enumerate(fields)
        ]
    )


def _read_records(body: bytes, header: dict[str, list[str]], count: int) -> np.ndarray:
    storage = header["data"][0]
    layout = _record_layout(header, as_doubles=storage == "ascii")
    if storage == "ascii":
        return np.loadtxt(body.splitlines(), layout, ndmin=1) if body.strip() else np.empty(0, layout)
    if storage == "binary":
        return np.frombuffer(body, layout, min(count, len(body) // layout.itemsize))
    packed_size, size = map(int, np.frombuffer(body, "<u4", 2))
    check_complete(len(body) - 8, packed_size, "bytes")
    # Compressed files hold one whole field after another.
    names = layout.names or ()
    by_field = np.dtype([(name, layout[name], (count,)) for name in names])
    if size != by_field.itemsize:
        raise ValueError("its header does not match its data")
    fields = np.frombuffer(lzf.decompress(body[8 : 8 + packed_size], size), by_field)[0]
    return np.rec.fromarrays([fields[name] for name in names], dtype=layout)


def _unpack_colours(packed: np.ndarray) -> np.ndarray:
    """From the bits of 0xAARRGGBB, which text files spell as an integer or as the float with those bits."""
    if packed.itemsize == 8:
        spelt_as_integers = ((packed == packed.round()) & (packed >= 0)).all()
        packed = packed.astype("<u4" if spelt_as_integers else "<f4")
    return packed.view(np.uint8).reshape(-1, 4)[:, 2::-1] / 255
