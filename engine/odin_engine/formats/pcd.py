"""The Point Cloud Library's PCD: text, binary and compressed."""

from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from odin_engine.formats.parts import check_complete, check_count, columns_of
from odin_engine.scan import Scan

COLOUR_FIELDS = ("rgb", "rgba")


def read_pcd(path: Path) -> Scan:
    with path.open("rb") as file:
        header = read_header(file)
        count = int(header["width"][0]) * int(header["height"][0])
        check_count(count)
        records = read_records(file, header, count)
    check_complete(len(records), count, "points")
    points = columns_of(records, "xyz")
    # A depth camera's cloud is a full image, with NaN where nothing was seen.
    seen = ~np.isnan(points).any(1)
    packed = [records[name][seen] for name in COLOUR_FIELDS if name in header["fields"]]
    return Scan(points[seen], colours=unpack_colours(packed[0]) if packed else None)


def read_header(file: BinaryIO) -> dict[str, list[str]]:
    header = {}
    for line in file:
        keyword, *values = line.decode("utf-8-sig", "replace").lower().split() or [""]
        header[keyword] = values
        if keyword == "data":
            return header
    raise ValueError("its header has no DATA line")


def read_records(file: BinaryIO, header: dict[str, list[str]], count: int) -> np.ndarray:
    # Padding fields are all called "_".
    names = [f"_{place}" if name == "_" else name for place, name in enumerate(header["fields"])]
    shapes = [
        () if repeats == "1" else (int(repeats),) for repeats in header.get("count", ["1"] * len(names))
    ]
    storage = header["data"][0]
    types = [f"<{kind}{size}" for kind, size in zip(header["type"], header["size"], strict=True)]
    layout = np.dtype(
        list(zip(names, ["f8"] * len(names) if storage == "ascii" else types, shapes, strict=True))
    )
    if storage == "ascii":
        return np.loadtxt(file, layout, ndmin=1) if count else np.empty(0, layout)
    if storage == "binary":
        return np.fromfile(file, layout, count)
    packed_size, size = map(int, np.frombuffer(file.read(8), "<u4"))
    packed = file.read(packed_size)
    check_complete(len(packed), packed_size, "bytes")
    # Compressed files hold one whole field after another.
    by_field = np.dtype([(name, layout[name], (count,)) for name in names])
    if size != by_field.itemsize:
        raise ValueError("its header does not match its data")
    fields = np.frombuffer(lzf.decompress(packed, size), by_field)[0]
    return np.rec.fromarrays([fields[name] for name in names], dtype=layout)


def unpack_colours(packed: np.ndarray) -> np.ndarray:
    """From the bits of 0xAARRGGBB, which text files spell as an integer or as the float with those bits."""
    if packed.itemsize == 8:
        spelt_as_integers = ((packed == packed.round()) & (packed >= 0)).all()
        packed = packed.astype("<u4" if spelt_as_integers else "<f4")
    return packed.view(np.uint8).reshape(-1, 4)[:, 2::-1] / 255
