"""A saved registration, with all that Blender needs to build its rig."""

from pathlib import Path
from typing import Any

import numpy as np

from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.errors import OdinError
from odin_engine.motion.archives import open_archive
from odin_engine.registration.options import METRES_PER_UNIT
from odin_engine.registration.result import FORMAT_VERSION, PER_HYPOTHESIS
from odin_engine.worker_tasks import body_arrays

NEEDED = ("format_version", "body_name", "body_hash", "joint_names", "part_names", "unit")


def read_result(path: Path, **files: Any) -> dict[str, np.ndarray]:
    """`files` are the options that name the user's own body."""
    with open_archive(path) as archive:
        if any(key not in archive for key in (*NEEDED, *(f"hypothesis_{key}" for key in PER_HYPOTHESIS))):
            raise OdinError(
                f'"{path.name}" is not a result of `odin register`. For motion, use Import Motion.'
            )
        result = dict(archive)
    if result["format_version"] != FORMAT_VERSION:
        raise OdinError(f'"{path.name}" was written by another version of ODin.')
    files["betas"] = len(result["betas"])
    body = body_arrays(len(result["joint_names"]) > len(SMPL_NAMES), str(result["body_hash"]), **files)
    if body["body_hash"] != result["body_hash"]:
        raise OdinError(
            f'"{path.name}" was fitted with another body model ({result["body_name"]}). '
            "Name its files in ODin's preferences."
        )
    # A solved scale never lands on a unit exactly.
    known = np.isclose(result["scale"] * np.array(list(METRES_PER_UNIT.values())), 1, rtol=0, atol=1e-6).any()
    return result | body | {"size_is_known": np.array(known)}
