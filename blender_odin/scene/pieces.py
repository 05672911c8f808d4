"""Objects as the user sees them, modifiers, instances and transforms included."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Context, Material, Mesh, Object, PointCloud

from ..arrays import Array, read, transform
from ..errors import UserError

MAX_INSTANCES = 10_000
FLATTEST_SCALE = 1e-6


@dataclass(frozen=True)
class Piece:
    """One evaluated mesh or point cloud. Blender frees an instance when the iteration moves on."""

    name: str
    evaluated: Object
    world_from_local: Array

    @property
    def data(self) -> Any:
        return self.evaluated.data

    @property
    def is_mirrored(self) -> bool:
        return bool(np.linalg.det(self.world_from_local) < 0)

    @property
    def has_faces(self) -> bool:
        return isinstance(self.data, Mesh) and len(self.data.polygons) > 0

    @property
    def is_triangulated(self) -> bool:
        return len(self.data.loops) == 3 * len(self.data.polygons)

    @property
    def point_count(self) -> int:
        return len(self.data.attributes["position"].data)

    def materials(self) -> list[Material | None]:
        return [slot.material and slot.material.original for slot in self.evaluated.material_slots]

    def local_points(self) -> Array:
        return read(self.data.attributes["position"].data, "vector", 3)

    def points(self) -> Array:
        # In double precision, because a scan may stand at survey coordinates.
        return transform(self.world_from_local, self.local_points().astype(np.float64))

    def triangles(self) -> Array:
        if not self.has_faces:
            return np.empty((0, 3), np.int32)
        if self.is_triangulated:
            # Most scans are triangles already, and this is one copy where the other is a loop.
            triangles = read(self.data.attributes[".corner_vert"].data, "value", 1, np.int32).reshape(-1, 3)
        else:
            triangles = read(self.data.loop_triangles, "vertices", 3, np.int32)
        return triangles[:, ::-1] if self.is_mirrored else triangles

    def triangle_corners(self) -> Array:
        """As `triangles`, but the faces' corners in place of their vertices."""
        if not self.has_faces:
            return np.empty((0, 3), np.int32)
        if self.is_triangulated:
            corners = np.arange(len(self.data.loops), dtype=np.int32).reshape(-1, 3)
        else:
            corners = read(self.data.loop_triangles, "loops", 3, np.int32)
        return corners[:, ::-1] if self.is_mirrored else corners

    def polygon_of_triangle(self) -> Array:
        if not self.has_faces:
            return np.empty(0, np.int32)
        if self.is_triangulated:
            return np.arange(len(self.data.polygons))
        return read(self.data.loop_triangle_polygons, "value", 1, np.int32)[:, 0]

    def colour_attribute(self) -> Any:
        layers = self.data.color_attributes
        # A point cloud has no active layer.
        active = layers.active_color_name if isinstance(self.data, Mesh) else None
        return min(layers, key=lambda layer: layer.name != active, default=None)

    def colours(self) -> Array | None:
        """Linear RGB for each point, from the colour attribute."""
        layer = self.colour_attribute()
        if layer is None:
            return None
        colours = read(layer.data, "color", 4)[:, :3]
        if layer.domain == "CORNER":
            corners, colours = colours, np.zeros((len(self.data.vertices), 3), np.float32)
            colours[read(self.data.loops, "vertex_index", 1, np.int32)[:, 0]] = corners
        return colours.clip(0, 1)


def _has_points(evaluated: Object) -> bool:
    data = evaluated.data
    return (
        len(data.vertices if isinstance(data, Mesh) else data.points if isinstance(data, PointCloud) else ())
        > 0
    )


def pieces(context: Context, objects: list[Object]) -> Iterator[Piece]:
    depsgraph = context.evaluated_depsgraph_get()
    # Not from `object_instances`, which leaves out a scan that the user has hidden to look at the fit.
    for source in objects:
        evaluated = source.evaluated_get(depsgraph)
        if _has_points(evaluated):
            yield _checked(Piece(source.name, evaluated, np.array(evaluated.matrix_world, np.float64)))
    instances = 0
    owners = set(objects)
    for instance in depsgraph.object_instances:
        if instance.is_instance and instance.parent.original in owners and _has_points(instance.object):
            name = instance.parent.name
            instances += 1
            if instances > MAX_INSTANCES:
                raise UserError(f'"{name}" has over {MAX_INSTANCES:,} instances. Turn off its instancing.')
            yield _checked(Piece(name, instance.object, np.array(instance.matrix_world, np.float64)))


def _checked(piece: Piece) -> Piece:
    if not np.isfinite(piece.world_from_local).all():
        raise UserError(f'The transform of "{piece.name}" is NaN or infinite.')
    scales = np.linalg.svd(piece.world_from_local[:3, :3], compute_uv=False)
    if scales.min() <= FLATTEST_SCALE * scales.max():
        raise UserError(f'"{piece.name}" is scaled to zero along an axis.')
    return piece
