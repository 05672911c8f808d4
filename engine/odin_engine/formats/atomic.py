"""Output files that are written whole or not at all."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only when the block ends without an error."""
    # In memory, because numpy 1 leaves its archive open on a full disk, and prints a traceback for it later.
    content = io.BytesIO()
    yield content
    with stream_whole(path) as file:
        file.write(content.getbuffer())


@contextmanager
def stream_whole(path: Path) -> Iterator[BinaryIO]:
    """As `write_whole`, for a file too large to be held in memory as well."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        # Or it would name the hidden file, or none.
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
