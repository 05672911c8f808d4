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
FACES_AT_ONCE = 2**18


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
    """The scan with each vertex in the texture's mean colour around it. Others keep theirs, or are white."""
    textured = np.flatnonzero(texture.image_of_face >= 0)
    if not len(textured):
        return scan
    sums = np.zeros((4, len(scan.points)))
    for faces in np.array_split(textured, len(textured) // FACES_AT_ONCE + 1):
        for corner, place in enumerate(NEAR_EACH_CORNER):
            texels = texture.texels(faces, np.broadcast_to(place, (len(faces), 3)))
            for total, values in zip(sums, (*texels.T, None), strict=True):
                total += np.bincount(scan.faces[faces, corner], values, len(scan.points))
    others = 1.0 if scan.colours is None else scan.colours
    colours = np.where(sums[3, :, None] > 0, (sums[:3] / sums[3].clip(min=1)).T, others)
    return replace(scan, colours=colours, texture=texture)
