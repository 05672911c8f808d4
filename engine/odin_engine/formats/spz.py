"""Niantic's SPZ splats, versions 2 to 4.

No library can be bundled instead. `spz` and `alspz` lack wheels for most of the zips' platforms, and `gsply`
needs Numba, which is a whole compiler and accepts only certain releases of Blender's numpy.
The format is described at https://github.com/nianticlabs/spz.
"""

import gzip
import io
import struct
import zlib
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8

from odin_engine.errors import OdinError
from odin_engine.formats.parts import check_complete, check_count
from odin_engine.formats.splats import from_smallest_three, logits_of
from odin_engine.scan import Scan, Splats

MAGIC = b"NGSP"
HEADER = struct.Struct("<4sIIBBBB")
"""Magic, version, splats, degree of the harmonics, fractional bits, flags and, from version 4, streams."""
CONSTANT_TERM_PER_BYTE = 1 / (0.15 * 255)
HIGHEST_DEGREE = 4


def read_spz(path: Path) -> Scan:
    # Imported late, because few scans need it.
    import zstandard

    with path.open("rb") as raw:
        # Before version 4, the header is compressed too.
        file = raw if raw.peek(4).startswith(MAGIC) else gzip.GzipFile(fileobj=raw)
        try:
            magic, version, count, degree, fractional_bits, _, streams = HEADER.unpack(file.read(HEADER.size))
            if magic != MAGIC or degree > HIGHEST_DEGREE:
                raise ValueError("its header is of another kind")
            if version not in (2, 3, 4):
                raise OdinError(f"{path.name} is SPZ version {version}. Versions 2 to 4 are read.")
            check_count(count)
            # Positions, opacities, constant terms, scales, rotations and higher terms.
            widths = (9, 1, 3, 3, 3 if version == 2 else 4, 3 * degree * (degree + 2))
            body: io.BufferedIOBase = file
            if version == 4:
                file.seek(int.from_bytes(file.read(4), "little") + 16 * streams)
                body = io.BufferedReader(
                    zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
                )
            # Past the end, so that gzip reaches its checksum.
            content = body.read(count * sum(widths) + 1)[: count * sum(widths)]
        except (EOFError, gzip.BadGzipFile, struct.error, zlib.error, zstandard.ZstdError) as error:
            raise ValueError(error) from error
    check_complete(len(content), count * sum(widths), "bytes")
    blocks = np.split(np.frombuffer(content, np.uint8), count * np.cumsum(widths[:-1]))
    positions, opacities, constant, scales, rotations, higher = (
        block.reshape(count, width) for block, width in zip(blocks, widths, strict=True)
    )
    terms = [(constant - np.float32(127.5)) * CONSTANT_TERM_PER_BYTE, higher / np.float32(128) - 1]
    harmonics = np.concatenate(terms, 1, dtype=np.float32).reshape(count, (degree + 1) ** 2, 3)
    splats = Splats(
        scales / np.float32(16) - 10, _quaternions(rotations), logits_of(opacities[:, 0] / 255), harmonics
    )
    return Scan(_integers(positions) / 2.0**fractional_bits, colours=splats.colours, splats=splats)


def _integers(positions: UInt8[np.ndarray, "points 9"]) -> np.ndarray:
    """Three of 24 bits. As the top of a word, each brings its sign down with it."""
    return np.pad(positions.reshape(-1, 3, 3), ((0, 0), (0, 0), (1, 0))).view("<i4")[..., 0] >> 8


def _quaternions(packed: UInt8[np.ndarray, "points bytes"]) -> Float[np.ndarray, "points 4"]:
    """The file has w last. Version 2 leaves that out, and later ones the largest component."""
    if packed.shape[1] == 3:
        return np.roll(from_smallest_three(packed / 127.5 - 1, np.full(len(packed), 3)), 1, axis=1)
    words = packed.copy().view("<u4").astype(np.int64)
    fields = words >> np.array([20, 10, 0])
    smallest = np.where(fields & 512, -1, 1) * (fields & 511) / 511 / np.sqrt(2)
    return np.roll(from_smallest_three(smallest, words[:, 0] >> 30), 1, axis=1)
