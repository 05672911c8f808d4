"""Reading a scan from any file that the engine knows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from odin_engine.errors import OdinError
from odin_engine.formats.gltf import read_gltf
from odin_engine.formats.lidar import read_e57, read_las
from odin_engine.formats.obj import read_obj
from odin_engine.formats.off import read_off
from odin_engine.formats.pcd import read_pcd
from odin_engine.formats.ply import read_ply
from odin_engine.formats.spz import read_spz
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
    ".spz": read_spz,
    ".las": read_las,
    ".laz": read_las,
    ".e57": read_e57,
    **dict.fromkeys((".xyz", ".pts", ".csv", ".tsv", ".txt", ".asc"), read_table),
}


def read_scan(path: str | Path, columns: str = "") -> Scan:
    """The file's vertices in float64 and in its own order, with whatever else it has of a `Scan`.

    `columns` lists a text table's x, y and z, and then any r, g and b, by title or by number from 1.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    with refusing_damage(path):
        if suffix not in READERS:
            raise OdinError(
                f"{path.name} is of an unknown kind. Save the scan as one of {', '.join(READERS)}."
            )
        scan = read_table(path, columns) if READERS[suffix] is read_table else READERS[suffix](path)
    if len(scan.points) == 0:
        raise OdinError(f"{path.name} holds no points.")
    return scan


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Around the reading of a file. Whatever goes wrong becomes an OdinError that names it."""
    if not path.is_file():
        raise OdinError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if path.stat().st_size == 0:
        raise OdinError(f"{path.name} is empty.")
    try:
        yield
    except OSError as error:
        raise OdinError(f"{path.name} cannot be read: {error}") from error
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise OdinError(
            f"{path.name} is damaged, cut off or not {path.suffix[1:].upper()}: {error}"
        ) from error
