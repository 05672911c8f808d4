"""Height and girths of the bare body at rest, and how sure each girth is."""

import numpy as np
from bpy.types import Object

from ..arrays import Array
from ..errors import UserError
from ..rig.bones import ROOT
from ..rig.members import body_of
from ..rig.record import Record, armature_of
from ..rig.scale import units_per_metre
from .rest_shape import shaped_skin, triangles_of

MEASUREMENTS, STATED_SCALE = "odin_measurements_m", "odin_metres_per_unit"
SPREADS = "odin_measurement_spreads_m"
"""The error to expect in each girth. A rig from 0.2.0 has none, and is measured over its clothes."""
GIRTHS = {"chest": (0.6, 0.75, max, 9), "waist": (0.25, 0.55, min, 3), "hips": (-0.15, 0.15, max, 0)}
"""Where the tape is tried, from the hip joints at 0 to the shoulders at 1, which reading counts, and
which of SMPL's joints carries the skin there."""
LEVELS, DIRECTIONS = 8, 90
"""A tape every 2 cm or so, and every 2 degrees, which is true to a tenth of a millimetre."""
TRUNK_WIDTH = 1.3
"""In widths of the shoulders. The chest's tape passes under whatever of the arms hangs beyond this."""


def measure(rig: Object, height_m: float = 0.0) -> None:
    """Store the measurements on the body's mesh. A stated height fixes the scale from then on."""
    body, record = body_of(rig), Record.load(rig)
    if not (height_m or body.data.get(STATED_SCALE) or record.size_is_known):
        raise UserError("The scan's unit is unknown, so measuring needs the person's height.")
    points, bones = shaped_skin(rig, bare=record.knows_bare_body), armature_of(rig).bones
    points = points - [0, 0, points[:, 2].min()]
    hip, shoulder = (
        bones[ROOT].matrix_local.inverted() @ bones[name].head_local for name in ("left_hip", "left_shoulder")
    )
    edges = triangles_of(body)[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    sizes = {"height": points[:, 2].max()}
    for name, (low, high, choose, _) in GIRTHS.items():
        levels = hip.z + (shoulder.z - hip.z) * np.linspace(low, high, LEVELS)
        widest = TRUNK_WIDTH * shoulder.x if name == "chest" else np.inf
        sizes[name] = choose(_girth(points, edges, level, widest) for level in levels)
    if height_m:
        body.data[STATED_SCALE] = height_m / float(sizes["height"])
    metres = body.data.get(STATED_SCALE) or 1 / units_per_metre(rig)
    body.data[MEASUREMENTS] = {name: float(size * metres) for name, size in sizes.items()}
    spreads = record.girth_spreads_m * units_per_metre(rig) * metres
    body.data[SPREADS] = {name: float(spreads[joint]) for name, (*_, joint) in GIRTHS.items() if len(spreads)}


def _girth(points: Array, edges: Array, level: float, widest: float) -> float:
    """A tape follows the convex hull, whose length is pi times its mean width (Cauchy's formula)."""
    above = points[:, 2] > level
    start, end = points[edges[above[edges[:, 0]] != above[edges[:, 1]]].T]
    cut = (start + (end - start) * ((level - start[:, 2]) / (end[:, 2] - start[:, 2]))[:, None])[:, :2]
    angles = np.linspace(0, np.pi, DIRECTIONS, endpoint=False)
    across = cut[np.abs(cut[:, 0]) < widest] @ np.array([np.cos(angles), np.sin(angles)])
    return float(np.pi * np.ptp(across, axis=0).mean())
