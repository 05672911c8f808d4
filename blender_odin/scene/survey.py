"""Scans at survey coordinates, which are brought to the origin to be worked on.

Blender draws, deforms and exports in single precision, whose steps are half a metre at a UTM northing.
An imported object keeps what was taken from its coordinates, in double precision, as a custom property.
"""

from typing import Any, TypeVar

import numpy as np
from bpy.types import Scene

from ..answers import FitAnswer
from ..arrays import Array

Answer = TypeVar("Answer", bound=FitAnswer)
KEY = "odin_survey_origin"
FAR = 100_000
"""In the file's unit. Past any site in millimetres, and short of any national grid in metres."""


def known_origin(scene: Scene, place: Array) -> Array | None:
    """That of a scan from the same site, so that the two stay aligned."""
    origins = (np.array(each[KEY], np.float64) for each in scene.objects if each.get(KEY))
    return next((origin for origin in origins if np.abs(place - origin).max() < FAR), None)


def survey_origin(scene: Scene, place: Array) -> Array | None:
    """What to subtract from a scan at this place, if anything."""
    origin = known_origin(scene, place)
    return place.round() if origin is None and np.abs(place).max() >= FAR else origin


def beside_its_scan(scene: Scene, result: Answer) -> Answer:
    """A registration of a file, moved as that file was when it was imported."""
    origin = known_origin(scene, result["joints"][0])
    if origin is None:
        return result
    moved: Any = dict(result)
    moved["hypothesis_trans"] = result["hypothesis_trans"] - origin / result["hypothesis_scale"][:, None]
    for key in moved.keys() & {"clip_pelvis_world", "scenery_vertices"}:
        moved[key] = moved[key] - origin
    return moved
