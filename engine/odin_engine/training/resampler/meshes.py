"""A user's own meshes, as shapes for the resampler."""

from pathlib import Path

from numpy.random import default_rng
from tqdm import tqdm

from odin_engine.errors import OdinError
from odin_engine.formats.scans import READERS, read_scan
from odin_engine.geometry.sampling import face_normals
from odin_engine.training.resampler.shapes import Shape, mesh_shape


def read_meshes(folder: Path) -> tuple[Shape, ...]:
    """Every mesh in the folder and below it. Other files are named and passed over."""
    shapes = []
    for path in tqdm(sorted(path for path in folder.rglob("*") if path.suffix.lower() in READERS), "Meshes"):
        try:
            shapes.append(read_mesh(path))
        except OdinError as error:
            tqdm.write(f"Skipping {path}: {error}")
    if not shapes:
        raise OdinError(f"There are no meshes in {folder}.")
    return tuple(shapes)


def read_mesh(path: Path) -> Shape:
    scan = read_scan(path)
    if not face_normals(scan.points[scan.faces]).any():
        raise OdinError("It has no faces to learn a surface from.")
    return mesh_shape(scan.points, scan.faces, default_rng(0))
