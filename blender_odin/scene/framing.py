"""Bringing new objects into view, whatever their unit."""

from typing import Any

import numpy as np
from bpy.types import Context, Object

from ..arrays import transform

_DISTANCE, _REACH = 1.6, 10
"""In sizes of the objects: from where Blender's default lens sees them whole, and how far it must draw."""


def frame(context: Context, objects: list[Object]) -> None:
    """In each of the window's viewports that is not looking through a camera."""
    context.view_layer.update()
    corners = np.concatenate(
        [transform(np.array(each.matrix_world), np.array(each.bound_box)) for each in objects]
    )
    low, high = corners.min(axis=0), corners.max(axis=0)
    size = float(np.linalg.norm(high - low))
    spaces: list[Any] = [area.spaces.active for area in context.screen.areas if area.type == "VIEW_3D"]
    for space in spaces:
        view = space.region_3d
        if size and view.view_perspective != "CAMERA":
            view.view_location, view.view_distance = ((low + high) / 2).tolist(), _DISTANCE * size
            # Both ends, since depth is only as fine as their ratio allows.
            farther = max(1.0, _REACH * size / space.clip_end)
            space.clip_start, space.clip_end = farther * space.clip_start, farther * space.clip_end
            space.clip_start = min(space.clip_start, size / _REACH**2)
