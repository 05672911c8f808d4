"""Reading a scan from any file that the engine knows."""

from collections.abc import Callable
from pathlib import Path

from odin_engine.errors import OdinError
from odin_engine.formats.gltf import read_gltf
from odin_engine.formats.obj import read_obj
from odin_engine.formats.off import read_off
from odin_engine.formats.pcd import read_pcd
from odin_engine.formats.ply import read_ply
from odin_engine.formats.stl import read_stl
from odin_engine.formats.table import read_table
from odin_engine.scan import Scan

READERS: dict[str, Callable[[Path], Scan]] = {
    ".ply": read_ply,
    ".obj": read_obj,
    ".stl": read_stl,
    ".off": read_off,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".pcd": read_pcd,
    **dict.fromkeys((".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc"), read_table),
}


def read_scan(path: Path) -> Scan:
    """The file's vertices in float64 and in its own order, with triangles and colours where it has them."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise OdinError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if suffix not in READERS:
        raise OdinError(f"{path.name} is of an unknown kind. Save the scan as one of {', '.join(READERS)}.")
    if path.stat().st_size == 0:
        raise OdinError(f"{path.name} is empty.")
    try:
        scan = READERS[suffix](path)
    except OSError as error:
        raise OdinError(f"{path.name} cannot be read: {error}") from error
    except (IndexError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise OdinError(f"{path.name} is damaged, cut off or not {suffix[1:].upper()}: {error}") from error
    if len(scan.points) == 0:
        raise OdinError(f"{path.name} holds no points.")
    return scan
