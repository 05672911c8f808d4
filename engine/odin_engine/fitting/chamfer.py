"""The paper's refinement, to compare against: Adam on the Chamfer distance from the scan."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.prior import PosePrior
from odin_engine.geometry.neighbours import Neighbours

LEARNING_RATE, POSE_WEIGHT, SHAPE_WEIGHT = 0.02, 1e-3, 0.2
BETAS = 10
STRETCH = 4.5


@torch.enable_grad()
def descend(
    fit: Fit, body: BodyModel, points: Float[Tensor, "points 3"], steps: int, prior: PosePrior
) -> Fit:
    """For one fit. Unlike the paper's, its scale is free."""
    exposed = body.subset((body.areas > 0).nonzero()[:, 0]).leading(BETAS)
    change = points.new_zeros(1, 4 + fit.angles.numel() + BETAS, requires_grad=True)
    adam = torch.optim.Adam([change], LEARNING_RATE)
    for step in range(steps):
        adam.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / steps)
        moved = fit.stepped(change)
        vertices = moved.posed(exposed).vertices[0]
        gaps = STRETCH * (vertices[Neighbours(vertices).query(points)[1][:, 0]] - points)
        shape = moved.betas.square().mean()
        adam.zero_grad()
        (
            gaps.square().sum(1).mean() + POSE_WEIGHT * prior.surprise(moved.angles) + SHAPE_WEIGHT * shape
        ).backward()
        adam.step()
    return fit.stepped(change.detach())
