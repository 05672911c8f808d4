"""The meshes that a fit makes, and the stamp by which a later fit tells what the user has done to them."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Object

from ..arrays import Array, read
from ..scene.layers import Layer, read_integers, read_layers
from ..scene.meshes import key_blocks, mesh_in, read_points
from ..work import Progress, Work
from .members import STAMP, Role
from .skin import Skin, weights_checksum

FITTED_PLACE, FITTED_WEIGHTS = ".odin_place", ".odin_weights"
"""Hidden attributes, by which `strokes.py` finds the vertices that the user has changed."""


@dataclass(frozen=True)
class Stamp:
    """What an object was when ODin made it. The numbers are checksums."""

    name: str
    piece: int
    scan_points: int
    is_cloud: bool
    geometry: int
    weights: int
    keys: dict[str, int]
    layers: dict[str, int]
    materials: list[str]
    location: list[float]

    @classmethod
    def on(cls, target: Object) -> "Stamp | None":
        """Objects made by 0.2.0 have none."""
        return cls(**json.loads(target[STAMP])) if target.get(STAMP) else None

    def put_on(self, target: Object) -> None:
        target[STAMP] = json.dumps(asdict(self))


@dataclass(frozen=True)
class Part:
    """A draft of the body, or of what one piece of the scan gives to the character or the scenery."""

    role: Role
    name: str
    target: Object
    piece: int = 0
    scan_points: int = 0
    """How many the piece has."""
    donors: Array | None = None
    """For each vertex, the piece's that it is or continues."""
    point_radius: float | None = None
    """If it is to be shown as points."""

    def stamped(self, skin: Skin | None = None, bones: list[str] | None = None) -> Work["Part"]:
        mesh, keys = mesh_in(self.target), {}
        yield Progress("Noting what was made", 0.0)
        codes = skin.codes(bones or []) if skin else np.empty(0, np.uint64)
        if skin:
            Layer(FITTED_PLACE, "POINT", "FLOAT_VECTOR", read_points(mesh)).write(mesh)
            Layer(FITTED_WEIGHTS, "POINT", "INT", codes.astype(np.int32)).write(mesh)
        for key in key_blocks(self.target):
            yield Progress("Noting what was made", 0.5)
            keys[key.name] = key_checksum(key)
        Stamp(
            self.name,
            self.piece,
            self.scan_points,
            self.point_radius is not None,
            geometry_checksum(self.target),
            weights_checksum(codes),
            keys,
            {layer.name: layer_checksum(layer) for layer in read_layers(mesh)},
            material_names(self.target),
            list(self.target.location[:]),
        ).put_on(self.target)
        return self


@contextmanager
def changing_key(target: Object, name: str) -> Iterator[Any]:
    """The shape key, added if need be. What the block does to it is not taken for an edit of the user's."""
    stamp, key = Stamp.on(target), next((key for key in key_blocks(target) if key.name == name), None)
    is_unedited = stamp is not None and (key is None or stamp.keys.get(name) == key_checksum(key))
    key = key or target.shape_key_add(name=name, from_mix=False)
    yield key
    if is_unedited:
        replace(stamp, keys=stamp.keys | {name: key_checksum(key)}).put_on(target)


def geometry_checksum(target: Object, points: Array | None = None) -> int:
    """With these points in place of its own, if there are any."""
    mesh = mesh_in(target)
    points = read_points(mesh) if points is None else points
    return _checksum(points, read_integers(mesh, ".corner_vert"), np.array(len(mesh.edges)))


def key_checksum(key: Any) -> int:
    return _checksum(read(key.points, "co", 3))


def layer_checksum(layer: Layer) -> int:
    """Zero for a layer of zeros, which Edit Mode adds and drops as it likes."""
    return _checksum(layer.values) if layer.values.any() else 0


def material_names(target: Object) -> list[str]:
    return [material.name if material else "" for material in mesh_in(target).materials]


def _checksum(*arrays: Array) -> int:
    checksum = 0
    for values in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return checksum
