"""The worker's tasks that need PyTorch. Each takes arrays and JSON options, and gives arrays."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

import odin_engine
from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_NAMES, SMPLH_NAMES
from odin_engine.errors import OdinError
from odin_engine.formats.frames import ScanFiles, natural_order
from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.motion.archives import open_archive
from odin_engine.motion.motion import Motion
from odin_engine.motion.tasks import file_at
from odin_engine.pipeline import clouds
from odin_engine.pipeline.own_models import body_for
from odin_engine.pipeline.sequences import track
from odin_engine.pipeline.stored import body_of
from odin_engine.progress import Progress
from odin_engine.resampling.options import ResampleOptions
from odin_engine.scan import Scan, Splats
from odin_engine.schema.arrays import (
    FORMAT_VERSION,
    Arrays,
    BodyArrays,
    ClipArrays,
    MarkArrays,
    PeopleArrays,
    PinArrays,
    ResultArrays,
    merged,
)
from odin_engine.schema.binding import Marks
from odin_engine.schema.options import METRES_PER_UNIT, Options, Pin
from odin_engine.schema.results import Registration

Settings = dict[str, Any]


def _model_arrays(model: BodyModel) -> BodyArrays:
    correctives = model.shape_directions[..., :0] if model.pose_directions is None else model.pose_directions
    return BodyArrays(
        body_name=np.array(model.name),
        body_hash=np.array(model.digest),
        body_joint_names=np.array(model.joint_names),
        body_parents=np.array(model.parents),
        body_template=model.template.cpu().numpy(),
        body_shape_directions=model.shape_directions.cpu().numpy(),
        body_pose_directions=correctives.cpu().numpy(),
        body_weights=model.weights.cpu().numpy(),
        body_joint_template=model.joint_template.cpu().numpy(),
        body_joint_directions=model.joint_directions.cpu().numpy(),
        body_quads=model.quads.cpu().numpy(),
        body_uvs=model.uvs.cpu().numpy(),
        body_quad_uvs=model.quad_uvs.cpu().numpy(),
    )


def body_arrays(hands: bool, digest: str | None = None, **files: Any) -> Arrays:
    """The body that `files` name as options, unless the built-in one has the `digest` that is wanted."""
    built_in = load_body(hands)
    model = built_in if digest == built_in.digest else body_for(Options(fingers=hands, **files))
    return merged(_model_arrays(model))


def scan_of(arrays: Arrays) -> Scan:
    faces = arrays["faces"].astype(np.int64)
    return Scan(arrays["points"], faces, arrays.get("colours"), splats=Splats.from_arrays(arrays))


def _for_blender(registration: Registration, options: Options) -> Arrays:
    first, *further = (
        # Blender builds the character, so the scan's own binding would only cost time.
        {key: value for key, value in one.arrays().items() if not key.startswith("scan_")}
        for one in (registration, *registration.others)
    )
    numbered = {f"person{n}_{key}": value for n, one in enumerate(further, 2) for key, value in one.items()}
    people = PeopleArrays(people=np.array(1 + len(further)))
    return merged(first, numbered, people, _model_arrays(body_of(first, options)[0]))


def _others_of(arrays: Arrays) -> dict[str, Any]:
    """As `refine` and `bind` take them."""
    prefixes = [key.removesuffix("poses") for key in arrays if re.fullmatch(r"other\d+_poses", key)]
    others = [
        {key.removeprefix(one): arrays[key] for key in arrays if key.startswith(one)} for one in prefixes
    ]
    return {"others": others, "keeps_scenery": bool(arrays.get("keeps_scenery", True))}


def _pins_of(arrays: PinArrays) -> list[Pin]:
    rows = arrays.get("pin_places", ()), arrays.get("pin_joints", ()), arrays.get("pin_vertices", ())
    return [
        Pin(place.tolist(), joint=SMPLH_NAMES[joint])
        if joint >= 0
        else Pin(place.tolist(), vertex=int(vertex))
        for place, joint, vertex in zip(*rows, strict=True)
    ]


def _marks_of(arrays: Arrays) -> Marks:
    return Marks.from_arrays(cast(MarkArrays, arrays))


def register(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    options = Options(**settings)
    registration = odin_engine.register(scan_of(arrays), options, report, marks=_marks_of(arrays))
    return _for_blender(registration, options)


def refine(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    options, scan = Options(**settings), scan_of(arrays)
    given = {"marks": _marks_of(arrays), "pins": _pins_of(cast(PinArrays, arrays)), **_others_of(arrays)}
    registration = odin_engine.refine(scan, arrays["joint_frames"], options, report, **given)
    return _for_blender(registration, options)


def bind(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    """Beside the scan, `arrays` has the keys of FitArrays, `body_hash`, and `unit` if there is one."""
    options = Options(**settings)
    registration = odin_engine.bind(
        scan_of(arrays), arrays, options, report, marks=_marks_of(arrays), **_others_of(arrays)
    )
    return _for_blender(registration, options)


def _in_order(arrays: Arrays, names: list[str], folder: str | None) -> tuple[Sequence[Scan], list[str]]:
    """A folder's files, or else scans whose arrays are numbered as `names` is."""
    if folder:
        files = ScanFiles.in_order([Path(folder)])
        return files, [path.name for path in files.paths]
    order = sorted(range(len(names)), key=lambda index: natural_order(Path(names[index])))
    scans = [scan_of({key: arrays[f"{key}{index}"] for key in ("points", "faces")}) for index in order]
    return scans, [names[index] for index in order]


def register_sequence(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    """The first frame's whole result, and only the pose of the others, which a long sequence can afford."""
    scans, names = _in_order(arrays, settings["names"], settings["folder"])
    options = Options(**settings["options"])
    report("Finding the person's shape", 0.0)
    poses: list[np.ndarray] = []
    pelvises, confidences = [], []
    for registration in track(scans, options):
        if not poses:
            first = registration
        poses.append(registration.best.poses)
        pelvises.append(registration.best.joints[0])
        confidences.append(registration.best.confidence)
        report(f"Tracked {len(poses)} of {len(scans)} scans", len(poses) / len(scans))
    motion = Motion(first.joint_names, np.array(poses, float), np.array(pelvises), None)
    clip = ClipArrays(
        clip_poses=motion.turned(Z_UP_FROM["Y"].inv()).poses,
        clip_pelvis_world=motion.pelvis_m,
        clip_confidence=np.array(confidences),
        clip_names=np.array(names),
    )
    return merged(_for_blender(first, options), clip)


def load_result(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    """A saved registration, with all that Blender needs to build its rig."""
    with file_at(settings["path"], "read") as path, open_archive(path) as archive:
        if any(key not in archive for key in ResultArrays.__required_keys__):
            raise OdinError(
                f'"{path.name}" is not a result of `odin register`. For motion, use Import Motion.'
            )
        unused = ("scan_",) if "character_rest" in archive else ()
        result = {key: archive[key] for key in archive if not key.startswith(unused)}
    if result["format_version"] != FORMAT_VERSION:
        raise OdinError(f'"{path.name}" was written by another version of ODin.')
    files = settings["files"] | {"betas": len(result["betas"])}
    body = body_arrays(len(result["joint_names"]) > len(SMPL_NAMES), str(result["body_hash"]), **files)
    if body["body_hash"] != result["body_hash"]:
        raise OdinError(
            f'"{path.name}" was fitted with another body model ({result["body_name"]}). '
            "Name its files in ODin's preferences."
        )
    # A solved scale never lands on a unit exactly.
    known = np.isclose(result["scale"] * np.array(list(METRES_PER_UNIT.values())), 1, rtol=0, atol=1e-6).any()
    return result | body | {"size_is_known": np.array(known)}


def resample(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    cloud = odin_engine.resample(scan_of(arrays), ResampleOptions(**settings), report)
    # Blender carries the splats' own values over itself, by `sources`.
    fields = {key: getattr(cloud, key) for key in ("points", "normals", "colours", "sources")}
    return {key: values for key, values in fields.items() if values is not None}


def sample(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    scan = odin_engine.sample_scan(**settings)
    return {"points": scan.points, "faces": scan.faces}


def close_cloud(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    return clouds.close_cloud(scan_of(arrays), arrays, Options(**settings), report)


def body(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    return body_arrays(**settings)


TASKS: dict[str, Callable[[Arrays, Settings, Progress], Arrays]] = {
    task.__name__: task
    for task in (register, refine, bind, close_cloud, register_sequence, load_result, resample, sample, body)
}
