"""What the worker can be asked to do. Each task takes arrays and JSON options, and gives arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import odin_engine
from odin_engine.body.asset import load_body
from odin_engine.progress import Progress
from odin_engine.registration.options import Options
from odin_engine.resampling.options import ResampleOptions
from odin_engine.scan import Scan

Arrays = dict[str, NDArray[Any]]
BODY_FIELDS = (
    *("template", "shape_directions", "weights", "quads", "uvs", "quad_uvs"),
    *("joint_names", "parents", "joint_template", "joint_directions"),
)


def body_arrays(hands: bool) -> Arrays:
    """The body model itself, from which Blender builds shape keys, bones and weights."""
    model = load_body(hands)
    arrays = {f"body_{name}": np.asarray(getattr(model, name)) for name in BODY_FIELDS}
    return arrays | {"body_name": np.asarray(model.name), "body_hash": np.asarray(model.digest)}


def scan_of(arrays: Arrays) -> Scan:
    return Scan(arrays["points"], arrays["faces"].astype(np.int64), arrays.get("colours"))


def for_blender(result: Arrays, options: Options) -> Arrays:
    # Blender un-poses and cuts its own copy of the scan, so these two would only cost time.
    wanted = {key: value for key, value in result.items() if key not in ("scan_rest", "scan_faces")}
    return wanted | body_arrays(options.fingers)


def register(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    options = Options(**settings)
    return for_blender(odin_engine.register(scan_of(arrays), options, report).arrays(), options)


def refine(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    options = Options(**settings)
    registration = odin_engine.refine(scan_of(arrays), arrays["joint_frames"], options, report)
    return for_blender(registration.arrays(), options)


def resample(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    cloud = odin_engine.resample(scan_of(arrays), ResampleOptions(**settings), report)
    return {key: np.asarray(value) for key, value in vars(cloud).items() if value is not None}


def sample(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    scan = odin_engine.sample_scan(**settings)
    return {"points": scan.points, "faces": scan.faces}


def body(arrays: Arrays, settings: dict[str, Any], report: Progress) -> Arrays:
    return body_arrays(**settings)


TASKS: dict[str, Callable[[Arrays, dict[str, Any], Progress], Arrays]] = {
    task.__name__: task for task in (register, refine, resample, sample, body)
}
