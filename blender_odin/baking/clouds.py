"""A point cloud's colours near a surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils.kdtree import KDTree

from ..arrays import Array
from ..errors import UserError
from ..scene.pieces import Piece

MOST_POINTS = 500_000


@dataclass(frozen=True)
class Cloud:
    tree: Any
    colours: Array

    @classmethod
    def of(cls, sources: list[Object], frame: Object) -> "Cloud":
        """In the space of `frame`."""
        to_frame = np.linalg.inv(np.array(frame.matrix_world))
        parts = [Piece(each.name, each, to_frame @ np.array(each.matrix_world)) for each in sources]
        layers = [layer for part in parts if (layer := part.colours()) is not None]
        if len(layers) < len(parts):
            raise UserError("The point cloud has no colours to bake.")
        points, colours = np.vstack([part.points() for part in parts]), np.vstack(layers)
        stride = 1 + len(points) // MOST_POINTS
        tree = KDTree(len(points[::stride]))
        for index, point in enumerate(points[::stride].tolist()):
            tree.insert(point, index)
        tree.balance()
        return cls(tree, colours[::stride])

    def distances(self, places: Array) -> Array:
        return np.array([self.tree.find(place)[2] for place in places.tolist()])

    def colours_at(self, places: Array) -> Array:
        return self.colours[[self.tree.find(place)[1] for place in places.tolist()]]
