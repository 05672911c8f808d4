"""The paper's refinement, to compare against: Adam on the Chamfer distance from the scan."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.prior import PosePrior
from odin_engine.geometry.neighbours import Neighbours


@dataclass(frozen=True)
class ChamferConfig:
    """The values are the paper's."""

    steps: int = 1000
    learning_rate: float = 0.02
    pose_weight: float = 1e-3
    shape_weight: float = 0.2
    betas: int = 10
    units_per_metre: float = 4.5
    """The paper scales its scans by this much, and its weights are for that frame."""


@torch.enable_grad()
def descend_chamfer(
    fit: Fit, body: BodyModel, points: Float[Tensor, "points 3"], prior: PosePrior, config: ChamferConfig
) -> Fit:
    """For one fit. Unlike the paper's, its scale is free."""
    exposed = body.subset((body.areas > 0).nonzero()[:, 0]).leading(config.betas)
    layout = Layout.of(exposed)
    change = points.new_zeros(1, layout.size, requires_grad=True)
    adam = torch.optim.Adam([change], config.learning_rate)
    for step in range(config.steps):
        adam.param_groups[0]["lr"] = config.learning_rate * (1 - step / config.steps)
        moved = fit.stepped(change, layout)
        vertices = moved.posed(exposed).vertices[0]
        gaps = config.units_per_metre * (vertices[Neighbours(vertices).query(points)[1][:, 0]] - points)
        loss = gaps.square().sum(1).mean() + config.pose_weight * prior.surprise(moved.angles)
        adam.zero_grad()
        (loss + config.shape_weight * moved.betas.square().mean()).backward()
        adam.step()
    return fit.stepped(change.detach(), layout)
