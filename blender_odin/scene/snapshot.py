"""All that a piece of a scan is made of, as arrays that outlive the evaluated scene."""

from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Material, Mesh, PointCloud

from ..arrays import Array, read
from .colours import is_textured
from .layers import ActiveLayers, Layer, read_integers, read_layers
from .pieces import Piece
from .polygons import NO_POLYGONS, Polygons

_CUSTOM_NORMALS = "custom_normal"
_STRETCHED = 1.001
"""The ratio of a transform's scales past which it changes angles."""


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
    relative_normals: Layer | None = None
    """The same as Blender stores them, if that is relative to the faces and holds in world space too."""

    @classmethod
    def of(cls, piece: Piece) -> "Snapshot":
        data, attribute, linear = piece.data, piece.colour_attribute(), piece.world_from_local[:3, :3]
        painted = attribute.name if attribute and not is_textured(piece) else ""
        layers = {layer.name: layer for layer in read_layers(data)}
        stored, is_mesh = layers.pop(_CUSTOM_NORMALS, None), isinstance(data, Mesh)
        active = ActiveLayers.of(data) if is_mesh else ActiveLayers(colours=painted, render_colours=painted)
        snapshot = cls(
            piece.name,
            piece.points(),
            piece.world_from_local,
            list(layers.values()),
            piece.materials(),
            active,
            painted,
            is_point_cloud=not is_mesh,
        )
        if isinstance(cloud := piece.evaluated.original.data, PointCloud):
            # Reading has given the evaluated cloud a copy of every attribute, which this frees.
            cloud.update_tag()
        if not piece.has_faces:
            return snapshot
        polygons, edges = Polygons.of(data), read_integers(data, ".corner_edge")
        snapshot = replace(
            snapshot, polygons=polygons, triangle_corners=piece.triangle_corners(), corner_edges=edges
        )
        if data.has_custom_normals:
            inverse = np.linalg.inv(linear)
            normals = read(data.corner_normals, "vector", 3) @ (inverse / np.abs(inverse).max()).astype("f")
            holds = stored and stored.data_type == "INT16_2D" and np.linalg.cond(linear) < _STRETCHED
            snapshot = replace(snapshot, normals=normals, relative_normals=stored if holds else None)
        return snapshot._turned_over(np.ones(len(edges), bool)) if piece.is_mirrored else snapshot

    def wound_as(self, triangles: Array, first_vertices: Array) -> "Snapshot":
        """With those of these triangles turned over that no longer start at their first vertex."""
        turned = triangles[self.polygons.vertices[self.triangle_corners[triangles, 0]] != first_vertices]
        if not len(turned):
            return self
        corners, in_polygons = self.triangle_corners.copy(), np.zeros(len(self.polygons.sizes), bool)
        corners[turned] = corners[turned, ::-1]
        in_polygons[self.polygons.polygon_of(corners[turned, 0])] = True
        at_corners = np.repeat(in_polygons, self.polygons.sizes)
        # A custom normal may have been on either side. A zero stands for Blender's own.
        vertices = self.polygons.vertices
        normals = (
            None if self.normals is None else self.normals * ~np.isin(vertices, vertices[at_corners])[:, None]
        )
        return replace(self, triangle_corners=corners, normals=normals)._turned_over(at_corners)

    def _turned_over(self, at_corners: Array) -> "Snapshot":
        order = self.polygons.reversed_corners(at_corners)
        return replace(
            self,
            layers=[
                each.holding(each.values[order]) if each.domain == "CORNER" else each for each in self.layers
            ],
            polygons=Polygons(self.polygons.vertices[order], self.polygons.sizes),
            triangle_corners=order[self.triangle_corners],
            corner_edges=self.corner_edges[np.where(at_corners, order[self.polygons.next_corners], order)],
            normals=None if self.normals is None else self.normals[order],
            relative_normals=None,
        )
