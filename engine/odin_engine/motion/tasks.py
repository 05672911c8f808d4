"""The worker's tasks for animation. Those that need torch import it themselves, so the rest start at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from odin_engine.errors import OdinError
from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.motion import files
from odin_engine.motion.actor import Actor
from odin_engine.motion.archives import GENDERS, MODELS, check_clip
from odin_engine.motion.motion import Motion
from odin_engine.motion.retarget import retarget
from odin_engine.motion.take import Take
from odin_engine.progress import Progress

Arrays = dict[str, np.ndarray]
Settings = dict[str, Any]
BUILT_IN_BODY = "odin"


def actor_of(arrays: Arrays) -> Actor:
    return Actor(tuple(arrays["joint_names"].tolist()), arrays["rest_m"])


def shape_of(arrays: Arrays) -> files.Shape | None:
    body = str(arrays["body_name"]).lower()
    if body == BUILT_IN_BODY:
        return None
    model = next(model for model, names in MODELS.items() if len(names) == len(arrays["joint_names"]))
    # Backwards, because "female" holds "male".
    gender = next((gender for gender in reversed(GENDERS) if gender in body), "neutral")
    return files.Shape(model, gender, arrays["betas"], arrays["model_pelvis_m"])


def for_scene(motion: Motion, actor: Actor, rate: float | None) -> Arrays:
    """In the body's own axes, where Y is up. A `rate` of 0 in the answer means that the clip has none."""
    played = motion.on_joints(actor.names).turned(Z_UP_FROM["Y"].inv())
    if rate:
        played = played.at_rate(rate)
    facts = {"rate": np.array(motion.rate or 0.0), "lies_down": np.array(motion.lies_down())}
    return {"poses": played.poses, "pelvis_m": played.pelvis_m} | facts


@contextmanager
def file_at(name: str, verb: str) -> Iterator[Path]:
    try:
        yield Path(name)
    except OSError as error:
        raise OdinError(f'"{name}" cannot be {verb}: {error.strerror}.') from error


def import_motion(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor = actor_of(arrays)
    with file_at(settings["path"], "read") as path:
        motion = files.read_motion(path, actor, settings["up"], settings["on_floor"], shape_of(arrays))
    return for_scene(motion, actor, settings["rate"])


def retarget_motion(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor = actor_of(arrays)
    take = Take(**settings["take"], rest=arrays["rest"], turns=arrays["turns"], places=arrays["places"])
    check_clip(take.name, take.turns, take.rate)
    motion = retarget(take, actor, "Z")
    return for_scene(actor.grounded(motion) if settings["on_floor"] else motion, actor, None)


def export_motion(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    actor = actor_of(arrays)
    rotations = arrays["rotations"]
    poses = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_rotvec().reshape(rotations.shape[:-1])
    motion = Motion(actor.names, poses, arrays["pelvis_m"], settings["rate"]).turned(Z_UP_FROM["Y"])
    with file_at(settings["path"], "written") as path:
        if path.suffix.lower() == ".npz" and not settings["use_scene_rate"]:
            motion = motion.at_rate(files.add_on_rate(settings["rate"]))
        files.write_motion(path, motion, actor, settings["model"], shape_of(arrays))
    return {}


def naturalise(arrays: Arrays, settings: Settings, report: Progress) -> Arrays:
    from odin_engine.motion.naturalise import naturalised

    rotations, shift_m = naturalised(arrays["rotations"], actor_of(arrays), **settings)
    return {"rotations": rotations, "shift_m": shift_m}


TASKS: dict[str, Callable[[Arrays, Settings, Progress], Arrays]] = {
    task.__name__: task for task in (import_motion, retarget_motion, export_motion, naturalise)
}
