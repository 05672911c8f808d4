"""PLY meshes, clouds and splats in; clouds and splats out."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import BinaryIO

import numpy as np
from jaxtyping import Float
from plyfile import PlyData, PlyElement, PlyElementParseError, PlyListProperty, PlyParseError

from odin_engine.formats.atomic import stream_whole, write_whole
from odin_engine.formats.colours import unit_colours
from odin_engine.formats.parts import check_complete, check_count, columns_of, content_lines, open_text
from odin_engine.formats.polygons import counted_faces, fan_triangles
from odin_engine.formats.splats import plain_splats, splat_columns, unpack_splats
from odin_engine.formats.textures import find_beside, read_image, with_texture
from odin_engine.scan import Scan, Splats, Texture

ELEMENT = re.compile(r"^[ \t]*element\s+(\S+)\s+(\d+)", re.MULTILINE)
HEADER_END = b"end_header"
CORNER_LISTS = ("vertex_indices", "vertex_index")
NORMAL = ("nx", "ny", "nz")
RGB = ("red", "green", "blue")
COLOUR_NAMES = (RGB, ("r", "g", "b"), tuple(f"diffuse_{name}" for name in RGB))
TEXTURE_FILE = re.compile(r"^[ \t]*comment\s+TextureFile[ \t]+(.+)", re.IGNORECASE | re.MULTILINE)
UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))
TRIANGLE_LISTS = dict.fromkeys(CORNER_LISTS, 3) | {"texcoord": 6}
"""How long each list is in a face that is a triangle."""
_CACHED_ROWS = 4096
"""Filling so many records column by column stays in the processor's cache."""


def read_ply(path: Path) -> Scan:
    with open_text(path) as file:
        header = re.split("end_header", file.read(2**16), maxsplit=1, flags=re.IGNORECASE)[0]
    try:
        elements = _read_elements(path, header.lower())
    except PlyParseError as error:
        raise ValueError(error) from error
    if (vertices := elements.get("vertex")) is None:
        return Scan(np.empty((0, 3)))
    names = set(vertices.dtype.names or ())
    if "packed_position" in names:
        return unpack_splats(vertices, elements["chunk"], elements.get("sh"))
    splats = plain_splats(vertices) if "f_dc_0" in names else None
    colours = splats.colours if splats else None
    for channels in filter(names.issuperset, COLOUR_NAMES):
        values = columns_of(vertices, channels)
        colours = values / 255 if vertices.dtype[channels[0]] == np.uint8 else unit_colours(values)
    faces = elements.get("face", vertices)
    lists = [faces[name] for name in CORNER_LISTS if name in (faces.dtype.names or ())]
    scan = Scan(columns_of(vertices, "xyz"), fan_triangles(lists[0] if lists else []), colours, splats=splats)
    image_names = TEXTURE_FILE.findall(header)
    texture = (
        _read_texture(path, image_names, scan, vertices, faces) if image_names and len(scan.faces) else None
    )
    return with_texture(scan, texture) if texture else scan


def _read_texture(
    path: Path, image_names: list[str], scan: Scan, vertices: np.ndarray, faces: np.ndarray
) -> Texture | None:
    """As MeshLab and Metashape write it: UVs on the triangles, or else on the vertices."""
    face_fields = (faces.dtype.names or ()) if len(faces) == len(scan.faces) else ()
    if "texcoord" in face_fields and faces["texcoord"].shape[1:] == (6,):
        uvs = faces["texcoord"].reshape(-1, 3, 2)
    elif names := next(filter(set(vertices.dtype.names or ()).issuperset, UV_NAMES), None):
        uvs = columns_of(vertices, names)[scan.faces]
    else:
        return None
    files = tuple(find_beside(path, name) for name in image_names)
    images = tuple(image for file in files if (image := read_image(file, path)) is not None)
    numbers = faces["texnumber"].astype(int) if "texnumber" in face_fields else np.zeros(len(uvs), int)
    return Texture(images, numbers, uvs.astype(np.float32), files) if len(images) == len(files) else None


def _read_elements(path: Path, header: str) -> dict[str, np.ndarray]:
    counts = {name: int(count) for name, count in ELEMENT.findall(header)}
    if "vertex" not in counts:
        raise ValueError("its header announces no vertices")
    check_count(counts["vertex"])
    if re.search(r"format\s+ascii", header):
        with open_text(path) as file:
            return _text_elements(content_lines(file), counts)
    return {element.name: element.data for element in _binary_elements(path)}


def _binary_elements(path: Path) -> PlyData:
    # Faces that are all triangles are mapped at once; others are read one at a time.
    with suppress(PlyElementParseError), AsciiHeader(io.FileIO(path)) as file:
        return PlyData.read(file, known_list_len={"face": TRIANGLE_LISTS})
    with AsciiHeader(io.FileIO(path)) as file:
        return PlyData.read(file)


class AsciiHeader(io.BufferedReader):
    """plyfile refuses a header that is not ASCII, but comments hold users' file names."""

    last_of_header = b""

    def read(self, size: int | None = -1, /) -> bytes:
        content = super().read(size)
        if self.last_of_header == HEADER_END:
            return content
        self.last_of_header = (self.last_of_header + content)[-len(HEADER_END) :]
        return content if content.isascii() else b"?" * len(content)


def _text_elements(lines: Iterator[str], counts: dict[str, int]) -> dict[str, np.ndarray]:
    """plyfile reads the header alone: it is slow on rows, and refuses the surplus values that MeshLab writes.

    Numbers are read as doubles, because text often has more digits than the "float" that it declares.
    """
    header = "\n".join([*takewhile("end_header".__ne__, map(str.lower, lines)), "end_header\n"])
    elements: dict[str, np.ndarray] = {}
    for element in PlyData.read(io.BytesIO(ELEMENT.sub(r"element \1 0", header).encode("ascii", "replace"))):
        rows = list(islice(lines, counts[element.name]))
        check_complete(len(rows), counts[element.name], f"{element.name} rows")
        scalars = list(takewhile(lambda field: not isinstance(field, PlyListProperty), element.properties))
        if rows and element.name == "face":
            elements["face"] = _text_faces(rows, element, len(scalars))
        elif rows and scalars:
            layout = [(field.name, "u1" if field.val_dtype == "u1" else "f8") for field in scalars]
            elements[element.name] = np.loadtxt(rows, layout, usecols=range(len(layout)), ndmin=1)
    return elements


def _text_faces(rows: list[str], element: PlyElement, corners_start: int) -> np.ndarray:
    """With their UVs, if they are triangles that have some."""
    triangles = counted_faces(rows, corners_start)
    if "texcoord" in element and len(triangles) == len(rows):
        layout: list[tuple[str, str, tuple[int, ...]]] = []
        for name in (field.name for field in element.properties):
            length = TRIANGLE_LISTS.get(name)
            layout += (
                [(f"{name} length", "f8", ()), (name, "f8", (length,))] if length else [(name, "f8", ())]
            )
        with suppress(ValueError):
            return np.loadtxt(rows, layout, usecols=range(np.dtype(layout).itemsize // 8), ndmin=1)
    return np.rec.fromarrays([triangles], [(CORNER_LISTS[0], np.int64, 3)])


def write_cloud(
    path: Path,
    points: Float[np.ndarray, "points 3"],
    normals: Float[np.ndarray, "points 3"] | None = None,
    colours: Float[np.ndarray, "points 3"] | None = None,
    splats: Splats | None = None,
) -> None:
    with write_whole(path) as file:
        file.write(cloud_as_ply(points, normals, colours, splats))


def cloud_as_ply(
    points: Float[np.ndarray, "points 3"],
    normals: Float[np.ndarray, "points 3"] | None,
    colours: Float[np.ndarray, "points 3"] | None,
    splats: Splats | None,
    comment: str = "",
) -> bytes:
    """A binary PLY, with positions in double precision so that survey coordinates survive."""
    columns = dict(zip("xyz", points.T.astype("<f8"), strict=True))
    if normals is not None:
        columns.update(zip(NORMAL, normals.T.astype("<f4"), strict=True))
    if colours is not None:
        columns.update(zip(RGB, (255 * colours.T.clip(0, 1)).round().astype(np.uint8), strict=True))
    _write_columns(content := io.BytesIO(), columns | (splat_columns(splats) if splats else {}), comment)
    return content.getvalue()


def write_splats(path: Path, points: Float[np.ndarray, "points 3"], splats: Splats) -> None:
    """Laid out as by the first Gaussian splatting code, whose unused normals some viewers count on."""
    columns = dict(zip("xyz", points.T.astype("<f4"), strict=True))
    columns |= dict.fromkeys(NORMAL, np.zeros(len(points), "<f4")) | splat_columns(splats)
    with stream_whole(path) as file:
        _write_columns(file, columns)


def _write_columns(file: BinaryIO, columns: dict[str, np.ndarray], comment: str = "") -> None:
    """In batches, because plyfile would hold two more copies of the whole."""
    layout, count = [(name, column.dtype) for name, column in columns.items()], len(columns["x"])
    vertices = PlyElement.describe(np.broadcast_to(np.empty(1, layout), count), "vertex")
    header = PlyData([vertices], byte_order="<", comments=comment.splitlines()).header
    file.write(f"{header}\n".encode("ascii"))
    for start in range(0, count, _CACHED_ROWS):
        batch = [column[start : start + _CACHED_ROWS] for column in columns.values()]
        file.write(np.rec.fromarrays(batch, layout).tobytes())
