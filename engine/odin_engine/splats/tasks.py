"""The worker's task that writes posed splats."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from odin_engine.errors import OdinError
from odin_engine.formats.ply import write_splats
from odin_engine.progress import Progress
from odin_engine.scan import Splats
from odin_engine.splats.harmonics import turned_harmonics

Arrays = dict[str, np.ndarray]
BATCH = 10_000
"""As many splats as keep their harmonics' workings in the processor's cache."""


def turn_splats(splats: Splats, axes: Float[np.ndarray, "splats 2 3"], report: Progress) -> None:
    """In place, since harmonics are large. `axes` are where each splat's bones have taken X and Y."""
    for start in range(0, len(axes), BATCH):
        if not start % (10 * BATCH):
            report("Turning the splats", start / len(axes))
        rows = slice(start, start + BATCH)
        turns = _nearest_turns(axes[rows])
        x, y, z, w = Rotation.from_matrix(turns).as_quat(canonical=True).T
        product = np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])
        splats.rotations[rows] = np.einsum("abn,nb->na", product, splats.rotations[rows])
        splats.harmonics[rows] = turned_harmonics(splats.harmonics[rows], turns.astype(np.float32))


def _nearest_turns(axes: Float[np.ndarray, "splats 2 3"]) -> Float[np.ndarray, "splats 3 3"]:
    """X exactly and Y as nearly as can be, as Blender's Axes to Rotation node has it."""
    x, z = axes[:, 0].astype(np.float64), np.cross(axes[:, 0], axes[:, 1]).astype(np.float64)
    turns = np.stack([x, np.cross(z, x), z], axis=-1)
    lengths = np.linalg.norm(turns, axis=1, keepdims=True)
    # A bone that is scaled to nothing has no direction.
    return np.divide(
        turns, lengths, out=np.tile(np.eye(3), (len(x), 1, 1)), where=lengths.all(2, keepdims=True)
    )


def export_splats(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    splats = Splats.from_arrays(arrays)
    assert splats
    turn_splats(splats, arrays["axes"], report)
    report("Writing the splats", 1.0)
    try:
        write_splats(Path(settings["path"]), arrays["points"], splats)
    except OSError as error:
        raise OdinError(f'"{settings["path"]}" cannot be written: {error.strerror}.') from error
    return {}


TASKS = {"export_splats": export_splats}
