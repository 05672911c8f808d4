"""Fits in the working frame, as a Registration in the scan's. Nothing is solved here."""

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, distances_to
from odin_engine.fitting.rows import on_host
from odin_engine.geometry.rotations import rotate, to_rotvec
from odin_engine.registration.fit.scoring import FittedPerson
from odin_engine.schema.results import Hypothesis, Registration


def to_hypothesis(
    fit: Fit,
    body: BodyModel,
    offsets: Float[Tensor, "verts 3"],
    origin: Float[np.ndarray, " 3"],
    size: float,
    confidence: float,
    part_confidence: Float[np.ndarray, " parts"],
    distances: Float[np.ndarray, " verts"] | Target,
    girth_spreads_m: Float[Tensor, " 24"] | None = None,
) -> Hypothesis:
    """Of one fit, in a working frame whose point is `origin + size * point` in the scan's.

    The `distances` may be known, or else they are measured to a target.
    """
    skeleton = fit.skeleton(body)
    bare = fit.placed(body.on(skeleton))
    wanted = {
        "vertices": bare.vertices[0].addcmul(fit.scale, rotate(bare.vertex_turns[0], offsets)),
        "bare_vertices": bare.vertices[0],
        "joints": bare.joints[0],
        "turns": bare.turns[0],
        "rest_joints": bare.rest_joints[0],
        "poses": to_rotvec(skeleton.rotations[0]),
        "betas": fit.betas[0],
        "offsets": offsets,
        "place": fit.place[0],
        "scale": fit.scale[0],
    }
    if isinstance(distances, Target):
        wanted["distances"] = distances_to(distances, wanted["vertices"])
    if girth_spreads_m is not None:
        wanted["girth_spreads_m"] = girth_spreads_m
    # In double precision from here on, since a survey's coordinates leave a float no digits for a body.
    found = {
        key: rows.double().numpy() for key, rows in zip(wanted, on_host([*wanted.values()]), strict=True)
    }

    joints, scale = origin + size * found["joints"], size * float(found["scale"])
    frames = np.tile(np.eye(4), (len(joints), 1, 1))
    frames[:, :3, :3], frames[:, :3, 3] = found["turns"], joints
    return Hypothesis(
        vertices=origin + size * found["vertices"],
        joints=joints,
        joint_frames=frames,
        rest_joints=scale * found["rest_joints"],
        poses=found["poses"],
        betas=found["betas"],
        offsets=found["offsets"].astype(np.float32),
        trans=(origin + size * found["place"]) / scale,
        scale=scale,
        confidence=confidence,
        part_confidence=part_confidence,
        distances=size * found["distances"] if isinstance(distances, Target) else distances,
        bare_vertices=origin + size * found["bare_vertices"],
        girth_spreads_m=found.get("girth_spreads_m"),
    )


@lru_cache(2)
def _faces_of(body: BodyModel) -> Int[np.ndarray, "faces 3"]:
    return body.faces.cpu().numpy()


def registration_of(body: BodyModel, hypotheses: list[Hypothesis], unit: str) -> Registration:
    """With no binding and no time yet."""
    faces = _faces_of(body)
    return Registration(body.name, body.digest, body.joint_names, faces, tuple(hypotheses), None, 0.0, unit)


def to_registration(person: FittedPerson, points: int, unit: str = "") -> Registration:
    """Distances are measured to so many of the scan's `points`."""
    assert person.offsets is not None
    candidate, target = person.prediction.candidate, person.prediction.target.leading(points)
    confidences, part_confidences = (
        person.scores.confidence(),
        person.scores.part_confidence().double().numpy(),
    )
    hypotheses = [
        to_hypothesis(
            person.fits[row : row + 1],
            person.body,
            offsets,
            candidate.origin,
            candidate.size,
            float(confidences[row]),
            part_confidences[row],
            target,
            None if person.clothes is None else person.clothes.girth_spreads_m[row],
        )
        for row, offsets in enumerate(person.offsets)
    ]
    return registration_of(person.body, hypotheses, unit)
