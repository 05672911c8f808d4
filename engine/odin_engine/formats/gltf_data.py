"""The description of a glTF or GLB file, and the arrays that it points to.

Not by trimesh, which ignores normalised integers and sparse accessors, and reads damaged Draco as zeros.
"""

import json
from base64 import b64decode
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from odin_engine.errors import OdinError
from odin_engine.formats.parts import check_complete
from odin_engine.formats.textures import find_beside

Json = dict[str, Any]

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
DRACO = "KHR_draco_mesh_compression"
GLB_HEADER_BYTES, CHUNK_HEADER_BYTES = 20, 8


class GltfData:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            # In a GLB, the third word is the length of the file, and the fourth of the JSON.
            header = file.read(GLB_HEADER_BYTES if path.suffix.lower() == ".glb" else 0)
            self.description: Json = dict(
                json.loads(file.read(int.from_bytes(header[12:16], "little") if header else -1))
            )
            self.announced_bytes = int.from_bytes(header[8:12], "little")
            self.binary_start = file.tell() + CHUNK_HEADER_BYTES
        self.required_extensions: list[str] = self.description.get("extensionsRequired", [])

    def linked(self, uri: str) -> Path | bytes:
        if uri.startswith("data:"):
            return b64decode(uri.partition(",")[2])
        return find_beside(self.path, unquote(uri))

    @cached_property
    def buffers(self) -> list[memoryview]:
        contents = []
        for buffer in self.description["buffers"]:
            source = self.linked(buffer["uri"]) if "uri" in buffer else self.path
            if isinstance(source, Path) and not source.is_file():
                raise OdinError(f"{self.path.name} needs the file {source.name} beside it.")
            content = memoryview(source.read_bytes() if isinstance(source, Path) else source)
            contents.append(content if "uri" in buffer else content[self.binary_start :])
            check_complete(len(contents[-1]), buffer["byteLength"], "bytes")
        return contents

    def view(self, number: int) -> memoryview:
        view = self.description["bufferViews"][number]
        return self.buffers[view["buffer"]][view.get("byteOffset", 0) :][: view["byteLength"]]

    def arrays(self, primitive: Json, names: list[str]) -> dict[str, np.ndarray]:
        """Those of the named attributes and "indices" that a primitive has, as rows."""
        numbers = primitive["attributes"] | {"indices": primitive.get("indices")}
        unpacked = (
            self._unpack(primitive["extensions"][DRACO]) if DRACO in primitive.get("extensions", ()) else {}
        )
        arrays = {}
        for name in (name for name in names if numbers.get(name) is not None):
            accessor = self.description["accessors"][numbers[name]]
            values = unpacked[name] if name in unpacked else self._accessed(accessor)
            if accessor.get("normalized"):
                values = (values / np.iinfo(COMPONENTS[accessor["componentType"]]).max).clip(min=-1)
            arrays[name] = values
        return arrays

    def _accessed(self, accessor: Json) -> np.ndarray:
        kind, shape = COMPONENTS[accessor["componentType"]], (accessor["count"], WIDTHS[accessor["type"]])
        if not (sparse := accessor.get("sparse")):
            return self._rows(accessor, kind, shape)
        values = (
            self._rows(accessor, kind, shape).copy() if "bufferView" in accessor else np.zeros(shape, kind)
        )
        places = self._rows(
            sparse["indices"], COMPONENTS[sparse["indices"]["componentType"]], (sparse["count"], 1)
        )
        values[places[:, 0]] = self._rows(sparse["values"], kind, (sparse["count"], shape[1]))
        return values

    def _rows(self, place: Json, kind: str, shape: tuple[int, int]) -> np.ndarray:
        size = np.dtype(kind).itemsize
        stride = self.description["bufferViews"][place["bufferView"]].get("byteStride", size * shape[1])
        return np.ndarray(
            shape, kind, self.view(place["bufferView"]), place.get("byteOffset", 0), (stride, size)
        )

    def _unpack(self, draco: Json) -> dict[str, np.ndarray]:
        import DracoPy

        try:
            mesh = DracoPy.decode(bytes(self.view(draco["bufferView"])))
        except DracoPy.FileTypeException as error:
            raise ValueError("its Draco data cannot be unpacked") from error
        by_id = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
        unpacked = {name: by_id[number] for name, number in draco["attributes"].items()}
        return unpacked | ({"indices": mesh.faces} if hasattr(mesh, "faces") else {})
