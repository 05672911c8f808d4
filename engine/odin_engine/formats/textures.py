"""A mesh's images, and the colours that they give its vertices."""

import io
import warnings
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
from jaxtyping import UInt8

from odin_engine.errors import OdinWarning
from odin_engine.scan import Scan, Texture

Image = UInt8[np.ndarray, "rows columns 3"]

WIDEST_IMAGE = 16_384
"""Texels. The largest that scanners write and that GPUs hold."""
NEAR_EACH_CORNER = 0.05 + 0.85 * np.eye(3)
"""Barycentric. A corner itself may lie on the rim of a UV island, where the background bleeds in."""


def find_beside(scan_file: Path, name: str) -> Path:
    """A file that a scan names, often by its path on the machine that wrote it, and in any letter case."""
    written = PureWindowsPath(name.strip().strip('"'))
    path = scan_file.parent / written.as_posix()
    if path.is_file():
        return path
    alike = (each for each in scan_file.parent.iterdir() if each.name.lower() == written.name.lower())
    return next(alike, path)


def read_image(source: Path | bytes, scan_file: Path) -> Image | None:
    """None, with a warning, if it cannot be read: the scan's shape is still of use."""
    # Imported late, because most scans have no texture.
    import PIL.Image

    PIL.Image.MAX_IMAGE_PIXELS = WIDEST_IMAGE**2
    try:
        with PIL.Image.open(source if isinstance(source, Path) else io.BytesIO(source)) as image:
            return np.asarray(image.convert("RGB"))
    except (OSError, PIL.Image.DecompressionBombError) as error:
        which = f"its texture {source.name}" if isinstance(source, Path) else "a texture within it"
        cause = "is missing" if isinstance(error, FileNotFoundError) else "is damaged or of an unknown kind"
        warnings.warn(f"{scan_file.name} is read without {which}, which {cause}.", OdinWarning, stacklevel=2)
        return None


def with_texture(scan: Scan, texture: Texture) -> Scan:
    """Each vertex gets the texture's colour at one of its corners. Others keep theirs, or are white."""
    textured = np.flatnonzero(texture.image_of_face >= 0)
    if not len(textured):
        return scan
    corner_of_vertex = np.full(len(scan.points), -1)
    corner_of_vertex[scan.faces[textured]] = 3 * textured[:, None] + np.arange(3)
    faces, corners = np.divmod(corner_of_vertex[corner_of_vertex >= 0], 3)
    colours = np.ones((len(scan.points), 3)) if scan.colours is None else scan.colours.copy()
    colours[corner_of_vertex >= 0] = texture.texels(faces, NEAR_EACH_CORNER[corners])
    return replace(scan, colours=colours, texture=texture)
