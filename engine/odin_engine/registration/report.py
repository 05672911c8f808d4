"""Turning a fit in the working frame into a Hypothesis in the scan's."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.rotations import to_rotvec
from odin_engine.registration.figure import Figure
from odin_engine.registration.result import Hypothesis


def distances_to(target: Target, vertices: Float[Tensor, "verts 3"]) -> Float[Tensor, " verts"]:
    """To the nearest of the discs that the scan's points stand for."""
    index = Neighbours(target.points)
    radius = index.query(target.points[:256], 5)[0][:, -1].median()
    distance, nearest = (rows[:, 0] for rows in index.query(vertices))
    height = ((vertices - target.points[nearest]) * target.normals[nearest]).sum(1)
    return height.hypot(((distance.square() - height.square()).relu().sqrt() - radius).relu())


def to_hypothesis(
    fit: Fit,
    offsets: Float[Tensor, "verts 3"],
    body: BodyModel,
    figure: Figure,
    target: Target,
    confidences: tuple[Tensor, Tensor],
) -> Hypothesis:
    """In double precision from here on, since a survey's coordinates leave a float no digits for a body."""

    def numpy(rows: Tensor) -> np.ndarray:
        return rows.cpu().to(torch.float64).numpy()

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
