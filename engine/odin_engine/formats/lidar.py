"""What laser scanners save: LAS, LAZ and E57. Few scans need their libraries, so those are imported late."""

from pathlib import Path
from typing import Any

import numpy as np

from odin_engine.formats.colours import unit_colours
from odin_engine.formats.parts import check_complete, check_count
from odin_engine.scan import Scan

E57_COLOURS = ("colorRed", "colorGreen", "colorBlue")


def read_las(path: Path) -> Scan:
    import laspy
    import lazrs

    try:
        with laspy.open(path) as file:
            header = file.header
            count = header.point_count
            check_count(count)
            if not header.are_points_compressed:
                room = max(0, path.stat().st_size - header.offset_to_point_data)
                check_complete(room // header.point_format.size, count, "points")
            cloud = file.read()
    except (laspy.LaspyException, lazrs.LazrsError) as error:
        raise ValueError(error) from error
    check_complete(len(cloud), count, "points")
    if "red" not in cloud.point_format.dimension_names:
        return Scan(cloud.xyz)
    # Writers leave the fields at zero when they have no colours, and some count only to 255.
    colours = np.stack([cloud.red, cloud.green, cloud.blue], 1)
    return Scan(cloud.xyz, colours=unit_colours(colours) if colours.any() else None)


def read_e57(path: Path) -> Scan:
    """Every station's valid points, each station under its pose."""
    import pye57

    class AnyColours(pye57.E57):  # type: ignore[misc]
        def make_buffer(self, field_name: str, capacity: int, **conversions: bool) -> tuple[np.ndarray, Any]:
            """As doubles: pye57 reads colours into bytes, and so refuses those of 16 bits."""
            values = np.empty(capacity, "d")
            return values, pye57.libe57.SourceDestBuffer(
                self.image_file, field_name, values, capacity, True, True
            )

    try:
        with AnyColours(str(path)) as file:
            headers = [file.get_header(station) for station in range(file.scan_count)]
            check_count(sum(header.point_count for header in headers))
            stations = [
                _station(file, number, header) for number, header in enumerate(headers) if header.point_count
            ]
    except pye57.libe57.E57Exception as error:
        raise ValueError(str(error).strip().partition("\n")[0]) from error
    points = np.concatenate([np.empty((0, 3)), *(points for points, _ in stations)])
    colours = [colours for _, colours in stations if colours is not None]
    return Scan(
        points, colours=np.concatenate(colours) if colours and len(colours) == len(stations) else None
    )


def _station(file: Any, number: int, header: Any) -> tuple[np.ndarray, np.ndarray | None]:
    is_coloured = set(E57_COLOURS) <= set(header.point_fields)
    fields = file.read_scan(number, colors=is_coloured, ignore_missing_fields=True)
    points = np.stack([fields[f"cartesian{axis}"] for axis in "XYZ"], 1)
    return points, unit_colours(np.stack([fields[name] for name in E57_COLOURS], 1)) if is_coloured else None
