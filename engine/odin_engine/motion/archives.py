"""AMASS's .npz and Meshcapade's .smpl: both are numpy archives of SMPL's parameters."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

import numpy as np
from jaxtyping import Float
from numpy.lib.npyio import NpzFile

from odin_engine.body.skeleton import BODY_JOINTS, SMPL_NAMES, SMPLH_NAMES
from odin_engine.errors import OdinError, OdinWarning
from odin_engine.formats.atomic import write_whole
from odin_engine.motion.motion import BODY_NAMES, FACE_NAMES, SMPLX_NAMES

MODELS = {"smpl": SMPL_NAMES, "smplh": SMPLH_NAMES, "smplx": SMPLX_NAMES}
"""In the order of a .smpl file's `smplVersion`."""
GENDERS = ("neutral", "male", "female")
"""In the order of a .smpl file's `gender`."""
SMPL_FILE_VERSIONS = {**dict(enumerate(MODELS)), 3: "smplx", 6: "smpl", 7: "smplx"}
"""SUPR, SMIL and SMPL-XS are stored with the joints of SMPL-X or SMPL."""
SMPL_FILE_PARTS = {
    "headPose": FACE_NAMES,
    "leftHandPose": SMPLH_NAMES[BODY_JOINTS:-15],
    "rightHandPose": SMPLH_NAMES[-15:],
}
SPLIT_KEYS = (
    (("root_orient", "global_orient"), BODY_NAMES[:1]),
    (("pose_body", "body_pose"), BODY_NAMES[1:]),
    (("pose_jaw", "jaw_pose"), FACE_NAMES[:1]),
    (("pose_hand",), SMPLH_NAMES[BODY_JOINTS:]),
    (("left_hand_pose",), SMPL_FILE_PARTS["leftHandPose"]),
    (("right_hand_pose",), SMPL_FILE_PARTS["rightHandPose"]),
)
"""In place of `poses`, as AMASS's SMPL-X release and the smplx package name the parts. Two are needed."""
RATE_KEYS = ("mocap_frame_rate", "mocap_framerate", "fps", "frame_rate", "frameRate")
SLOWEST_RATE, HIGHEST_RATE = 0.1, 10_000
"""Frames a second, well beyond any capture's. Resampling from a rate outside them would be absurd."""
UP_AXES = {".npz": "Z", ".smpl": "Y"}
SIGNATURE = b"Written by ODin"
"""It starts the archive's comment, because readers of .smpl refuse an entry that they do not know."""


class NoPoses(OdinError):
    """An archive of something else, such as AMASS's shape.npz."""


@dataclass(frozen=True)
class Parameters:
    """A clip as a file holds it, in the file's own axes."""

    model: str
    names: tuple[str, ...]
    poses: Float[np.ndarray, "frames joints 3"]
    trans: Float[np.ndarray, "frames 3"] | None
    rate: float | None
    betas: Float[np.ndarray, " betas"]
    gender: str = "neutral"
    comment: bytes = SIGNATURE


@contextmanager
def open_archive(path: Path) -> Iterator[Any]:
    """Entries are read on demand, because AMASS files hold pickles that are of no use here."""
    try:
        with path.open("rb") as file, NpzFile(file) as archive:  # type: ignore[arg-type]
            yield archive
    except (BadZipFile, ZlibError, EOFError, KeyError, TypeError, ValueError) as error:
        raise OdinError(f'"{path.name}" is damaged, or is not a {path.suffix} file: {error}') from error


def read_parameters(path: Path) -> Parameters:
    with open_archive(path) as archive:
        if path.suffix.lower() == ".smpl":
            model, names, poses = _smpl_file_poses(archive, path)
            trans_key, betas_key = "bodyTranslation", "shapeParameters"
        else:
            is_split = "poses" not in archive and any(key in archive for key in SPLIT_KEYS[1][0])
            model, names, poses = (_split_poses if is_split else _amass_poses)(archive, path)
            trans_key, betas_key = "trans" if "trans" in archive else "transl", "betas"
        trans = archive[trans_key].astype(float).reshape(-1, 3) if trans_key in archive else None
        rate = next((float(archive[key].item()) for key in RATE_KEYS if key in archive), None)
        betas = archive[betas_key].astype(float).ravel() if betas_key in archive else np.zeros(0)
        comment = archive.zip.comment
    if trans is not None and len(trans) != len(poses):
        raise OdinError(f'"{path.name}" has {len(poses)} poses but {len(trans)} translations.')
    check_clip(path.name, poses if trans is None else np.hstack([poses, trans[:, None]]), rate)
    return Parameters(model, names, poses, trans, rate, betas, comment=comment)


def check_clip(name: str, frames: Float[np.ndarray, "frames ..."], rate: float | None) -> None:
    if not len(frames):
        raise OdinError(f'"{name}" has no frames.')
    if not (finite := np.isfinite(frames).reshape(len(frames), -1).all(axis=1)).all():
        raise OdinError(f'Frame {finite.argmin() + 1} of "{name}" holds NaN or infinity.')
    if rate is not None and not SLOWEST_RATE <= rate <= HIGHEST_RATE:
        raise OdinError(f'"{name}" gives its rate as {rate:g} frames a second.')


def _amass_poses(archive: Mapping[str, Any], path: Path) -> tuple[str, tuple[str, ...], np.ndarray]:
    if "poses" not in archive:
        hint = " It is a registration: use Load Result." if "joint_frames" in archive else ""
        raise NoPoses(f'"{path.name}" has no `poses`, so it is not motion in AMASS\'s layout.{hint}')
    poses = archive["poses"].astype(float)
    joints = poses.shape[-2] if poses.ndim > 1 and poses.shape[-1] == 3 else np.prod(poses.shape[-1:]) / 3
    for model, names in (*MODELS.items(), ("smpl", BODY_NAMES)):
        if len(names) == joints:
            return model, names, poses.reshape(-1, len(names), 3)
    raise OdinError(
        f'The poses of "{path.name}" have the shape {poses.shape}. '
        "A frame must be 22, 24, 52 or 55 axis-angle rotations."
    )


def _split_poses(archive: Mapping[str, Any], path: Path) -> tuple[str, tuple[str, ...], np.ndarray]:
    root = next((key for key in SPLIT_KEYS[0][0] if key in archive), None)
    if root is None:
        raise OdinError(f'"{path.name}" has no `root_orient` or `global_orient` beside its body\'s pose.')
    frames = archive[root].size // 3
    parts: dict[str, np.ndarray] = {}
    for keys, joints in SPLIT_KEYS:
        if key := next((key for key in keys if key in archive), None):
            values = archive[key].astype(float)
            if joints == BODY_NAMES[1:] and values.size == frames * 3 * len(SMPL_NAMES[1:]):
                joints = SMPL_NAMES[1:]
            if values.size == frames * 3 * len(joints):
                parts |= dict(zip(joints, values.reshape(frames, len(joints), 3).swapaxes(0, 1), strict=True))
                continue
            wrong = (
                f'`{key}` of "{path.name}" has the shape {values.shape}, not ({frames}, {3 * len(joints)})'
            )
            if joints[0] in BODY_NAMES:
                raise OdinError(f"{wrong}.")
            # Hands are often stored as principal components, which only the licensed model can expand.
            warnings.warn(f"{wrong}, so those joints stay at rest.", OdinWarning, stacklevel=2)
    has_face = any(key in archive for key in SPLIT_KEYS[2][0])
    model = "smplx" if has_face else "smpl" if "left_hand" in parts else "smplh"
    return model, tuple(parts), np.stack(list(parts.values()), axis=1)


def _smpl_file_poses(archive: Mapping[str, Any], path: Path) -> tuple[str, tuple[str, ...], np.ndarray]:
    if "bodyPose" not in archive:
        raise NoPoses(f'"{path.name}" holds a shape but no poses.')
    model = SMPL_FILE_VERSIONS.get(int(archive.get("smplVersion", 2)))
    body = archive["bodyPose"].astype(float)
    if model is None or body.shape[1:] not in ((22, 3), (24, 3)):
        raise OdinError(f'"{path.name}" is not for the skeleton of SMPL, SMPL-H or SMPL-X.')
    names, parts = SMPL_NAMES[: body.shape[1]], [body]
    for key, joints in SMPL_FILE_PARTS.items():
        if key in archive and model != "smpl":
            names += joints
            parts.append(archive[key].reshape(len(body), len(joints), 3))
    return model, names, np.hstack(parts)


def write_parameters(path: Path, clip: Parameters) -> None:
    entries = _smpl_file_entries(clip) if path.suffix.lower() == ".smpl" else _amass_entries(clip)
    with write_whole(path) as file, ZipFile(file, "w") as archive:
        archive.comment = clip.comment
        for key, value in entries.items():
            with archive.open(f"{key}.npy", "w") as entry:
                np.save(entry, value)


def _amass_entries(clip: Parameters) -> dict[str, Any]:
    return {
        "poses": clip.poses.reshape(len(clip.poses), -1),
        "trans": clip.trans,
        "betas": clip.betas,
        "gender": clip.gender,
        "surface_model_type": clip.model,
        # AMASS's SMPL-X and SMPL-H releases differ in this name, and so do their readers.
        **dict.fromkeys(RATE_KEYS[:2], clip.rate),
    }


def _smpl_file_entries(clip: Parameters) -> dict[str, Any]:
    parts = {"bodyPose": SMPL_NAMES if clip.model == "smpl" else BODY_NAMES, **SMPL_FILE_PARTS}
    numbers = {
        **{
            key: clip.poses[:, [clip.names.index(name) for name in joints]]
            for key, joints in parts.items()
            if joints[0] in clip.names
        },
        **{"bodyTranslation": clip.trans, "shapeParameters": clip.betas, "frameRate": clip.rate},
    }
    counts = {
        "smplVersion": list(MODELS).index(clip.model),
        "gender": GENDERS.index(clip.gender),
        "frameCount": len(clip.poses),
    }
    return {key: np.asarray(value, np.float32) for key, value in numbers.items()} | {
        key: np.int32(value) for key, value in counts.items()
    }
