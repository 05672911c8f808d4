"""Motion files for an actor: which format, which way is up, and how far the pelvis travels.

A file's translations suit the body that it was made with. Where that is not the actor's own, they are
scaled by the height of the pelvis, so that the feet neither slide nor leave the floor.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from odin_engine.errors import OdinError
from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.motion.actor import Actor
from odin_engine.motion.archives import (
    MODELS,
    SIGNATURE,
    UP_AXES,
    Parameters,
    read_parameters,
    write_parameters,
)
from odin_engine.motion.bvh import read_bvh
from odin_engine.motion.motion import Motion
from odin_engine.motion.retarget import retarget

READ_SUFFIXES = (*UP_AXES, ".bvh")
MEAN_PELVIS_HEIGHT_M = 0.94
"""Of SMPL's neutral mean body, above its soles."""
MEAN_PELVIS_M = {
    **dict.fromkeys(("smpl", "smplh"), (-0.002, -0.223, 0.028)),
    "smplx": (0.003, -0.351, 0.012),
}
"""Where each model's neutral mean body has its pelvis. `trans` is measured from there."""
MEAN_BETAS = np.zeros(16)
"""As many as AMASS stores."""
ADD_ON_RATE = 30
"""Frames a second. The SMPL add-ons refuse less, and play only its multiples at the right speed."""
FASTEST_RATE = 300
"""Frames a second: a multiple of 30 that holds every frame of a scene at 25, 50 or 100."""


@dataclass(frozen=True)
class ModelShape:
    """An actor made with one of SMPL's own models, whose betas therefore mean something to other tools."""

    model: str
    gender: str
    betas: Float[np.ndarray, " betas"]
    pelvis_m: Float[np.ndarray, " 3"]

    def is_in(self, clip: Parameters) -> bool:
        same_kind = clip.model == self.model and clip.betas.shape == self.betas.shape
        return same_kind and np.allclose(clip.betas, self.betas, atol=1e-4)


def read_motion(
    path: Path,
    actor: Actor,
    up: str | None = None,
    on_floor: bool | None = None,
    shape: ModelShape | None = None,
) -> Motion:
    """By default `up` is the format's, and the feet are put on the floor unless the file's body is known."""
    suffix = _checked_suffix(path, READ_SUFFIXES)
    if suffix == ".bvh":
        motion, known = retarget(read_bvh(path), actor, up), False
    else:
        clip = read_parameters(path)
        own = shape if shape and shape.is_in(clip) else None
        origin, stride = _frame_of(clip.model, actor, own)
        pelvis_m = np.zeros((len(clip.poses), 3)) if clip.trans is None else (clip.trans + origin) * stride
        motion = Motion(clip.names, clip.poses, pelvis_m, clip.rate).turned(Z_UP_FROM[up or UP_AXES[suffix]])
        is_for_actor = clip.comment == _comment_for(actor) or (own is not None and clip.trans is not None)
        motion = replace(motion, is_for_actor=is_for_actor)
        known = is_for_actor or clip.comment.startswith(SIGNATURE)
    return actor.grounded(motion) if (not known if on_floor is None else on_floor) else motion


def write_motion(
    path: Path, motion: Motion, actor: Actor, model: str | None = None, shape: ModelShape | None = None
) -> None:
    """Without a `shape` for this model, the file is for the model's mean body."""
    suffix = _checked_suffix(path, tuple(UP_AXES))
    model = model or (shape.model if shape else "smplx")
    own = shape if shape and shape.model == model else None
    origin, stride = _frame_of(model, actor, own)
    stored = motion.on_joints(MODELS[model]).turned(Z_UP_FROM[UP_AXES[suffix]].inv())
    clip = Parameters(
        model, stored.names, stored.poses, stored.pelvis_m / stride - origin, stored.rate, MEAN_BETAS
    )
    clip = replace(clip, comment=_comment_for(actor))
    write_parameters(path, replace(clip, betas=own.betas, gender=own.gender) if own else clip)


def _comment_for(actor: Actor) -> bytes:
    return SIGNATURE + f" for legs of {actor.leg_m:.3f} m".encode()


def add_on_rate(rate: float) -> int:
    """A rate that the SMPL add-ons play, and if possible one that keeps every frame of `rate`."""
    common = math.lcm(round(rate), ADD_ON_RATE)
    if math.isclose(rate, round(rate)) and common <= FASTEST_RATE:
        return common
    return ADD_ON_RATE * math.ceil(rate / ADD_ON_RATE)


def _frame_of(model: str, actor: Actor, own: ModelShape | None) -> tuple[Float[np.ndarray, " 3"], float]:
    """The pelvis of the file's body, and the actor's stride for one of that body's."""
    return (
        (own.pelvis_m, 1.0)
        if own
        else (np.array(MEAN_PELVIS_M[model]), actor["pelvis"][1] / MEAN_PELVIS_HEIGHT_M)
    )


def _checked_suffix(path: Path, allowed: tuple[str, ...]) -> str:
    if path.suffix.lower() not in allowed:
        raise OdinError(f'"{path.name}" must end in {", ".join(allowed[:-1])} or {allowed[-1]}.')
    return path.suffix.lower()
