"""The worker's tasks for animation. Those that need torch import it themselves, so the rest start at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np

from odin_engine.errors import OdinError
from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.motion import files
from odin_engine.motion.actor import Actor
from odin_engine.motion.archives import GENDERS, MODELS, check_clip
from odin_engine.motion.contacts import lock
from odin_engine.motion.kinematics import squared_up, to_rotvecs
from odin_engine.motion.motion import Motion
from odin_engine.motion.retarget import retarget
from odin_engine.motion.take import Take
from odin_engine.progress import Progress
from odin_engine.schema.arrays import Arrays, ImportedMotionArrays, MotionArrays, NaturalPoseArrays, merged

Settings = dict[str, Any]
BUILT_IN_BODY = "odin"


def _actor_of(arrays: Arrays) -> Actor:
    return Actor(tuple(arrays["joint_names"].tolist()), arrays["rest_m"], arrays.get("skin_m"))


def _shape_of(arrays: Arrays) -> files.ModelShape | None:
    body = str(arrays["body_name"]).lower()
    if body == BUILT_IN_BODY:
        return None
    model = next(model for model, names in MODELS.items() if len(names) == len(arrays["joint_names"]))
    # Backwards, because "female" holds "male".
    gender = next((gender for gender in reversed(GENDERS) if gender in body), "neutral")
    return files.ModelShape(model, gender, arrays["betas"], arrays["model_pelvis_m"])


def _for_scene(motion: Motion, actor: Actor) -> MotionArrays:
    played = motion.on_joints(actor.names).turned(Z_UP_FROM["Y"].inv())
    return {"poses": played.poses, "pelvis_m": played.pelvis_m}


def _from_scene(arrays: Arrays, actor: Actor, rate: float) -> Motion:
    poses = to_rotvecs(squared_up(arrays["rotations"]))
    return Motion(actor.names, poses, arrays["pelvis_m"], rate).turned(Z_UP_FROM["Y"])


@contextmanager
def file_at(name: str, verb: str) -> Iterator[Path]:
    try:
        yield Path(name)
    except OSError as error:
        raise OdinError(f'"{name}" cannot be {verb}: {error.strerror}.') from error


def import_motion(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor = _actor_of(arrays)
    with file_at(settings["path"], "read") as path:
        motion = files.read_motion(path, actor, settings["up"], settings["on_floor"], _shape_of(arrays))
    file_rate, lies_down = np.array(motion.rate or 0.0), np.array(motion.lies_down())
    rate = (settings["use_file_rate"] and motion.rate) or settings["scene_rate"]
    # Resampled first, because a foot that is still in the file's frames may not be between them.
    motion = motion.at_rate(rate)
    if settings["lock_contacts"] and not motion.is_for_actor:
        motion = lock.lock_contacts(motion, actor, rate)
    return merged(ImportedMotionArrays(**_for_scene(motion, actor), rate=file_rate, lies_down=lies_down))


def retarget_motion(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor = _actor_of(arrays)
    take = Take(**settings["take"], rest=arrays["rest"], turns=arrays["turns"], places=arrays["places"])
    check_clip(take.name, take.turns, take.rate)
    motion = retarget(take, actor, "Z")
    if settings["on_floor"]:
        motion = actor.grounded(motion)
    if settings["lock_contacts"]:
        motion = lock.lock_contacts(motion, actor, take.rate)
    return merged(_for_scene(motion, actor))


def lock_contacts(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor, rate = _actor_of(arrays), settings["rate"]
    return merged(_for_scene(lock.lock_contacts(_from_scene(arrays, actor, rate), actor, rate), actor))


def _refuse_to_replace_a_result(path: Path) -> None:
    """They share a suffix, and the file browser offers the name of the scene, which is often the scan's."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            if "hypothesis_poses.npy" in archive.namelist():
                raise OdinError(f'"{path.name}" is a result of `odin register`. Choose another name.')


def export_motion(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor = _actor_of(arrays)
    motion = _from_scene(arrays, actor, settings["rate"])
    with file_at(settings["path"], "written") as path:
        _refuse_to_replace_a_result(path)
        if path.suffix.lower() == ".npz" and not settings["use_scene_rate"]:
            motion = motion.at_rate(files.add_on_rate(settings["rate"]))
        files.write_motion(path, motion, actor, settings["model"], _shape_of(arrays))
    return {}


def naturalise(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    from odin_engine.motion.naturalise import naturalised

    rotations, shift_m = naturalised(arrays["rotations"], _actor_of(arrays), **settings)
    return merged(NaturalPoseArrays(rotations=rotations, shift_m=shift_m))


TASKS: dict[str, Callable[[Arrays, Settings, Progress], Arrays]] = {
    task.__name__: task for task in (import_motion, retarget_motion, lock_contacts, export_motion, naturalise)
}
