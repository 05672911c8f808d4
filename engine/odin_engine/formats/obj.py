"""Wavefront OBJ. Mesh libraries would renumber its vertices by material and UV."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from odin_engine.formats.mtl import Materials
from odin_engine.formats.parts import check_marks, open_text, vertex_rows
from odin_engine.formats.polygons import Triangles, fan_triangles, padded
from odin_engine.formats.textures import with_texture
from odin_engine.scan import Scan, Texture

Polygons = Int[np.ndarray, "polygons corners"]

FACES_AT_ONCE = 8192
VERTEX, UV = 0, 1
"""The fields of a corner, which is written vertex/uv/normal."""


@dataclass
class _Run:
    """Faces in a row that share a material, and the numbers of vertices and of UVs before them."""

    material: str
    so_far: tuple[int, int]
    faces: list[str] = field(default_factory=list)


def read_obj(path: Path) -> Scan:
    check_marks(path, b"v ", b"v\t", b"V ")
    vertices, uvs, materials = list[str](), list[str](), Materials()
    runs = [
        (
            run.material,
            _triangles(run, VERTEX),
            _uv_triangles(run) if run.material in materials.file_of else None,
        )
        for run in _runs(path, vertices, uvs, materials)
    ]
    points, colours = vertex_rows(vertices)
    scan = Scan(points, np.vstack([fan_triangles([]), *(triangles for _, triangles, _ in runs)]), colours)
    if all(corners is None for _, _, corners in runs):
        return scan
    if colours is None:
        colours = np.ones_like(points)
        for material, triangles, _ in runs:
            colours[triangles] = materials.colour_of.get(material, 1)
    table = np.loadtxt(uvs, np.float32, usecols=(0, 1), ndmin=2)
    files = tuple(materials.images)
    numbers = [-1 if corners is None else files.index(materials.file_of[name]) for name, _, corners in runs]
    uv_faces = [np.zeros_like(triangles) if corners is None else corners for _, triangles, corners in runs]
    image_of_face = np.repeat(numbers, list(map(len, uv_faces)))
    texture = Texture(tuple(materials.images.values()), image_of_face, table[np.vstack(uv_faces)], files)
    return with_texture(replace(scan, colours=colours), texture)


def _runs(path: Path, vertices: list[str], uvs: list[str], materials: Materials) -> Iterator[_Run]:
    """The faces, while everything else is added to the arguments."""
    run, material = _Run("", (0, 0)), ""
    for keyword, rest in _statements(path):
        if keyword == "v":
            vertices.append(rest)
        elif keyword == "f":
            so_far = (len(vertices), len(uvs))
            # Only a face that counts back needs to know how many came before it.
            if (
                len(run.faces) == FACES_AT_ONCE
                or material != run.material
                or ("-" in rest and so_far != run.so_far)
            ):
                yield from [run] if run.faces else []
                run = _Run(material, so_far)
            run.faces.append(rest)
        elif keyword == "vt":
            uvs.append(rest)
        elif keyword == "usemtl":
            material = rest
        elif keyword == "mtllib":
            materials.add_library(path, rest)
    yield from [run] if run.faces else []


def _statements(path: Path) -> Iterator[tuple[str, str]]:
    """Each statement's keyword, and the rest of it."""
    with open_text(path) as file:
        for line in file:
            words = line.split(None, 1)
            if len(words) < 2:
                continue
            keyword, rest = words[0].lower(), words[1].rstrip()
            # A name may hold a #, and in Shift JIS may end in a backslash's byte.
            if keyword in ("v", "vt", "f") and ("#" in rest or rest[-1] == "\\"):
                while (rest := rest.partition("#")[0].rstrip()).endswith("\\"):
                    rest = f"{rest[:-1]} {next(file, '')}"
            yield keyword, rest


def _corners(face: str, field: int, so_far: int) -> list[int]:
    """One field of each corner. The file counts from 1, or back from the last one so far."""
    numbers = [int(corner.split("/")[field]) for corner in face.split()]
    if len(numbers) < 3:
        raise ValueError(f"the face '{face.strip()}' has fewer than three corners")
    return [number - 1 if number >= 0 else so_far + number for number in numbers]


def _triangles(run: _Run, field: int) -> Triangles:
    # Faces are nearly always written alike, with no counting back, which numpy reads five times as fast.
    with suppress(ValueError):
        text, fields = "\n".join(run.faces), run.faces[0].split()[0].count("/") + 1
        numbers = np.loadtxt(io.StringIO(text.replace("//", "/0/").replace("/", " ")), np.int64, ndmin=2)
        corners = numbers[:, field::fields]
        alike = len(numbers) == len(run.faces) and text.count("/") == corners.size * (fields - 1)
        if alike and field < fields and corners.shape[1] >= 3 and corners.min() > 0:
            return fan_triangles(corners - 1)
    return fan_triangles(_corners(face, field, run.so_far[field]) for face in run.faces)


def _uv_triangles(run: _Run) -> Triangles | None:
    with suppress(IndexError, ValueError):
        return _triangles(run, UV)
    return None


def read_obj_polygons(path: Path) -> tuple[Polygons, Float[np.ndarray, "uvs 2"], Polygons]:
    """The polygons, the UVs and the polygons' corners among those. No UVs unless every corner has one."""
    vertices, uvs, polygons, polygon_uvs = 0, list[list[float]](), [], []
    for keyword, rest in _statements(path):
        vertices += keyword == "v"
        if keyword == "vt":
            u, v = rest.split()[:2]
            uvs.append([float(u), float(v)])
        elif keyword == "f":
            polygons.append(_corners(rest, VERTEX, vertices))
            if all(f"{corner}/".split("/")[1] for corner in rest.split()):
                polygon_uvs.append(_corners(rest, UV, len(uvs)))
    if len(polygon_uvs) < len(polygons):
        uvs, polygon_uvs = [], []
    if not all(0 <= corner < len(uvs) for polygon in polygon_uvs for corner in polygon):
        raise ValueError("a face refers to a UV that is not there")
    return padded(polygons), np.array(uvs).reshape(-1, 2), padded(polygon_uvs)
