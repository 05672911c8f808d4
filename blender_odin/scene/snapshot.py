"""All that a piece of a scan is made of, as arrays that outlive the evaluated scene."""

from dataclasses import dataclass, field

import numpy as np
from bpy.types import Material, Mesh

from ..arrays import Array, read
from .colours import is_textured
from .layers import ActiveLayers, Layer, read_integers, read_layers
from .pieces import Piece
from .polygons import NO_POLYGONS, Polygons

CUSTOM_NORMALS = "custom_normal"


@dataclass(frozen=True)
class Snapshot:
    """In world space. A mirrored piece is turned over, so that its faces point as they are shown."""

    name: str
    points: Array
    world_from_local: Array
    """Attributes that are vectors or rotations stay in the piece's own space."""
    layers: list[Layer]
    materials: list[Material | None]
    active: ActiveLayers
    painted: str
    """The attribute that its colours are read from, or nothing if they come from a texture."""
    is_point_cloud: bool = False
    polygons: Polygons = NO_POLYGONS
    triangle_corners: Array = field(default_factory=lambda: np.empty((0, 3), np.int32))
    """In the order of `Piece.triangles`."""
    corner_edges: Array = field(default_factory=lambda: np.empty(0, np.int32))
    """The edge from each corner to the next."""
    normals: Array | None = None
    """For each corner, if they are custom."""

    @classmethod
    def of(cls, piece: Piece) -> "Snapshot":
        data, attribute = piece.data, piece.colour_attribute()
        painted = attribute.name if attribute and not is_textured(piece) else ""
        layers = [layer for layer in read_layers(data) if layer.name != CUSTOM_NORMALS]
        name, points, materials = piece.name, piece.points(), piece.materials()
        if not isinstance(data, Mesh):
            active = ActiveLayers(colours=painted, render_colours=painted)
            return cls(
                name, points, piece.world_from_local, layers, materials, active, painted, is_point_cloud=True
            )
        polygons, edges = Polygons.of(data), read_integers(data, ".corner_edge")
        triangles, normals = piece.triangle_corners(), None
        if data.has_custom_normals:
            inverse = np.linalg.inv(piece.world_from_local[:3, :3])
            normals = read(data.corner_normals, "vector", 3) @ (inverse / np.abs(inverse).max()).astype("f")
        if piece.is_mirrored:
            order = polygons.reversed_corners()
            layers = [
                each.holding(each.values[order]) if each.domain == "CORNER" else each for each in layers
            ]
            edges, triangles = edges[order[polygons.next_corners]], order[triangles]
            polygons = Polygons(polygons.vertices[order], polygons.sizes)
            normals = None if normals is None else normals[order]
        active = ActiveLayers.of(data)
        return cls(
            name,
            points,
            piece.world_from_local,
            layers,
            materials,
            active,
            painted,
            False,
            polygons,
            triangles,
            edges,
            normals,
        )
