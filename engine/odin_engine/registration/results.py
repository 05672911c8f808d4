"""Fits in the working frame, as a Registration in the scan's. Nothing is solved here."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import distances_to
from odin_engine.geometry.rotations import to_rotvec
from odin_engine.registration.fit.scoring import FittedPerson
from odin_engine.schema.results import Hypothesis, Registration


def _numpy(rows: Tensor) -> np.ndarray:
    """In double precision from here on, since a survey's coordinates leave a float no digits for a body."""
    return rows.cpu().double().numpy()


def to_hypothesis(
    fit: Fit,
    body: BodyModel,
    offsets: Float[Tensor, "verts 3"],
    origin: Float[np.ndarray, " 3"],
    size: float,
    confidence: float,
    part_confidence: Float[np.ndarray, " parts"],
    distances: Float[np.ndarray, " verts"],
) -> Hypothesis:
    """Of one fit, in a working frame whose point is `origin + size * point` in the scan's."""
    posed, scale = fit.posed(body, offsets[None]), size * float(fit.scale)
    joints = origin + size * _numpy(posed.joints[0])
    frames = np.tile(np.eye(4), (len(joints), 1, 1))
    frames[:, :3, :3], frames[:, :3, 3] = _numpy(posed.turns[0]), joints
    return Hypothesis(
        vertices=origin + size * _numpy(posed.vertices[0]),
        joints=joints,
        joint_frames=frames,
        rest_joints=scale * _numpy(posed.rest_joints[0]),
        poses=_numpy(to_rotvec(fit.rotations(body)[0])),
        betas=_numpy(fit.betas[0]),
        offsets=offsets.cpu().numpy(),
        trans=(origin + size * _numpy(fit.place[0])) / scale,
        scale=scale,
        confidence=confidence,
        part_confidence=part_confidence,
        distances=distances,
        bare_vertices=origin + size * _numpy(fit.posed(body).vertices[0]),
    )


def registration_of(body: BodyModel, hypotheses: list[Hypothesis], unit: str) -> Registration:
    """With no binding and no time yet."""
    faces = body.faces.cpu().numpy()
    return Registration(body.name, body.digest, body.joint_names, faces, tuple(hypotheses), None, 0.0, unit)


def to_registration(person: FittedPerson, points: int, unit: str = "") -> Registration:
    """Distances are measured to so many of the scan's `points`."""
    assert person.offsets is not None
    body, candidate, target = (
        person.body,
        person.prediction.candidate,
        person.prediction.target.leading(points),
    )
    confidences, part_confidences = (
        person.scores.confidence().tolist(),
        _numpy(person.scores.part_confidence()),
    )
    hypotheses = []
    for row, offsets in enumerate(person.offsets):
        fit = person.fits[[row]]
        distances = candidate.size * _numpy(distances_to(target, fit.posed(body, offsets[None]).vertices[0]))
        quality = confidences[row], part_confidences[row], distances
        hypothesis = to_hypothesis(fit, body, offsets, candidate.origin, candidate.size, *quality)
        spreads = None if person.clothes is None else _numpy(person.clothes.girth_spreads_m[row])
        hypotheses.append(replace(hypothesis, girth_spreads_m=spreads))
    return registration_of(body, hypotheses, unit)
