"""The worker's task for File > Import. It needs no torch, so it starts at once."""

import io
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np

from odin_engine.formats.colours import linear_from_srgb
from odin_engine.formats.gltf_data import DRACO, GltfData
from odin_engine.formats.parts import check_complete
from odin_engine.formats.scans import read_scan, refusing_damage
from odin_engine.progress import Progress
from odin_engine.scan import Scan

Arrays = dict[str, np.ndarray]
GLTF = (".glb", ".gltf")
FBX_FOOTER = bytes.fromhex("f85a8c6adef5d97eece90ce3758f290b")


def read(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    """A file as Blender can hold it, with linear colours.

    `for_blender` says that Blender's importer should read it. Only a Draco file is then read here as well,
    because some builds of Blender have no decoder.
    """
    path = Path(settings["path"])
    report(f"reading {path.name}", 0.1)
    with refusing_damage(path):
        result = {"for_blender": np.array(_is_for_blender(path))}
        is_draco = path.suffix.lower() in GLTF and DRACO in GltfData(path).required_extensions
    if result["for_blender"] and not is_draco:
        return result
    scan = read_scan(path, settings.get("columns", ""))
    if path.suffix.lower() == ".stl":
        scan = _welded(scan)
    points = scan.points[:, [0, 2, 1]] * (1, -1, 1) if path.suffix.lower() in GLTF else scan.points
    # A face that names a vertex twice is invalid in Blender.
    valid = (scan.faces != np.roll(scan.faces, 1, axis=1)).all(1)
    result |= {"points": points, "faces": scan.faces[valid].astype(np.int32)}
    if scan.colours is not None:
        result["colours"] = linear_from_srgb(scan.colours.astype(np.float32))
    if texture := scan.texture:
        result |= {"uvs": texture.uvs[valid], "image_of_face": texture.image_of_face[valid]}
        for number, image in enumerate(texture.images):
            result[f"image_{number}"] = (
                np.array(str(texture.files[number])) if texture.files else _as_png(image)
            )
    return result | (scan.splats.arrays() if scan.splats else {})


def _is_for_blender(path: Path) -> bool:
    """Such a file is checked for its end, because those importers may make a part of it without a word."""
    suffix = path.suffix.lower()
    if suffix in GLTF:
        data = GltfData(path)
        if suffix == ".glb":
            check_complete(path.stat().st_size, data.announced_bytes, "bytes")
        return "images" in data.description or any(
            name.endswith("_compression") for name in data.required_extensions
        )
    if suffix == ".usdz" and not is_zipfile(path):
        raise ValueError("it is not a whole archive")
    if suffix == ".fbx":
        with path.open("rb") as file:
            if not file.read(20).startswith(b"Kaydara FBX Binary"):
                raise ValueError("Blender reads only binary FBX")
            file.seek(max(0, path.stat().st_size - 1024))
            if FBX_FOOTER not in file.read():
                raise ValueError("its end is missing")
    return suffix in (".usdz", ".fbx")


def _as_png(image: np.ndarray) -> np.ndarray:
    import PIL.Image

    PIL.Image.fromarray(image).save(content := io.BytesIO(), "png", compress_level=1)
    return np.frombuffer(content.getvalue(), np.uint8)


def _welded(scan: Scan) -> Scan:
    """With one vertex where several triangles have a corner."""
    # As bytes, which sort several times faster than rows. Adding zero turns -0.0 into 0.0.
    rows = np.ascontiguousarray(scan.points + 0.0).view("V24").ravel()
    _, kept, renumbered = np.unique(rows, return_index=True, return_inverse=True)
    return Scan(scan.points[kept], renumbered[scan.faces])


TASKS = {"read": read}
