"""Turning fits in the working frame into a Registration in the scan's."""

from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.rotations import to_rotvec
from odin_engine.registration.figure import Figure
from odin_engine.registration.linked import Fitted, restated, unit_of
from odin_engine.registration.locate import Found
from odin_engine.registration.models import Models
from odin_engine.schema.options import Options
from odin_engine.schema.results import Hypothesis, Registration


def distances_to(target: Target, vertices: Float[Tensor, "verts 3"]) -> Float[Tensor, " verts"]:
    """To the nearest of the discs that the scan's points stand for."""
    points, normals = target.points[0], target.normals[0]
    index = Neighbours(points)
    radius = index.query(points[:256], 5)[0][:, -1].median()
    distance, nearest = (rows[:, 0] for rows in index.query(vertices))
    height = ((vertices - points[nearest]) * normals[nearest]).sum(1)
    return height.hypot(((distance.square() - height.square()).relu().sqrt() - radius).relu())


def to_hypothesis(
    fitted: Fitted, figure: Figure, target: Target, confidences: tuple[Tensor, ...]
) -> Hypothesis:
    """In double precision from here on, since a survey's coordinates leave a float no digits for a body."""

    def numpy(rows: Tensor) -> np.ndarray:
        return rows.cpu().to(torch.float64).numpy()

    body, fit, offsets = fitted.body, fitted.fit, fitted.offsets
    posed = fit.posed(body, offsets[None])
    scale = figure.size * float(fit.scale)
    joints = figure.origin + figure.size * numpy(posed.joints[0])
    frames = np.tile(np.eye(4), (len(joints), 1, 1))
    frames[:, :3, :3], frames[:, :3, 3] = numpy(posed.turns[0]), joints
    return Hypothesis(
        vertices=figure.origin + figure.size * numpy(posed.vertices[0]),
        joints=joints,
        joint_frames=frames,
        rest_joints=scale * numpy(posed.rest_joints[0]),
        poses=numpy(to_rotvec(fit.rotations(body)[0])),
        betas=numpy(fit.betas[0]),
        offsets=offsets.cpu().numpy(),
        trans=(figure.origin + figure.size * numpy(fit.place[0])) / scale,
        scale=scale,
        confidence=float(confidences[0]),
        part_confidence=numpy(confidences[1]),
        distances=figure.size * numpy(distances_to(target, posed.vertices[0])),
    )


def to_registration(
    found: Found,
    offsets: Float[Tensor, "fits verts 3"],
    models: Models,
    options: Options,
    earlier: Registration | None = None,
) -> Registration:
    """With no binding and no time yet. In a sequence, `earlier` is the frame before, whose shape is kept."""
    person, body = found.person, models.shown(found.body)
    if unit := unit_of(found.fits, person, models, options, earlier):
        options = replace(options, unit=unit)
    target, hypotheses = person.target.only(slice(options.effort.detail_points)), []
    for rank, confidences in enumerate(
        zip(found.signs.confidence(), found.signs.part_confidence(), strict=True)
    ):
        shown = restated(
            Fitted(found.body, found.fits[[rank]], offsets[rank]), person, models, options, earlier
        )
        hypotheses.append(to_hypothesis(shown, person.figure, target, confidences))
    faces = body.faces.cpu().numpy()
    return Registration(body.name, body.digest, body.joint_names, faces, tuple(hypotheses), None, 0.0, unit)
