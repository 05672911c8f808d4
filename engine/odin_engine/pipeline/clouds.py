"""From a cloud or splats and a stored fit to a closed, skinned mesh."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from scipy.spatial import cKDTree

from odin_engine.pipeline.stored import body_of, restore
from odin_engine.progress import Progress, silent, within
from odin_engine.rigging.bind import bind_scan
from odin_engine.rigging.triangles import Faces, neighbours_mean, unique_edges
from odin_engine.scan import Scan
from odin_engine.schema.arrays import FitArrays
from odin_engine.schema.options import Options
from odin_engine.surfacing.surface import surface_of

BLENDED = 8
FADE_M = 0.05
"""What is carried over from the cloud fades over this distance into surface that no camera saw."""
BLENDING_ROUNDS = 4
"""Each rebuilt vertex has the colour of one point, and those meet in zigzags about this many edges wide."""


def _blended(colours: np.ndarray, faces: Faces, rebuilt: np.ndarray) -> np.ndarray:
    colours = colours.copy()
    mean = neighbours_mean(unique_edges(faces[rebuilt[faces].any(1)]), len(rebuilt))[rebuilt]
    for _ in range(BLENDING_ROUNDS):
        colours[rebuilt] = mean @ colours
    return colours


@torch.no_grad()
def close_cloud(
    cloud: Scan, stored: Mapping[str, np.ndarray], options: Options, report: Progress = silent
) -> dict[str, np.ndarray]:
    """The cloud and the fit are in the zero pose, where no part touches another. So is the result.

    Beside the mesh, it has for each vertex the cloud's `nearest` points and their `shares`, by which any
    attribute can follow.
    """
    body = body_of(stored, replace(options, device="cpu"))[0]
    fit = restore(cast(FitArrays, stored), body)
    surface = surface_of(cloud, fit, body, options.device, within(report, 0, 0.85))
    report("Completing what was not seen", 0.85)
    character = bind_scan(surface, fit, body).character
    faces, rebuilt = character.faces, character.source < 0
    points = (character.rest - fit.rest_joints[0]) @ fit.joint_frames[0, :3, :3].T + fit.joints[0]
    gaps, nearest = cKDTree(cloud.points).query(points, BLENDED)
    shares = np.exp(-((gaps / (FADE_M * fit.scale)) ** 2)).astype(np.float32) / BLENDED
    mesh = {
        "points": points,
        "faces": faces,
        "joints": character.joints,
        "weights": character.weights,
    }
    colours = {} if character.colours is None else {"colours": _blended(character.colours, faces, rebuilt)}
    return mesh | colours | {"nearest": nearest.astype(np.int32), "shares": shares}
