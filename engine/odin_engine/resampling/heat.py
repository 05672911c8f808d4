"""The forward process: heat diffusion on the neighbour graph, with learnt times and kernels."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from odin_engine.resampling.neighbourhoods import DESCRIPTORS, CloudGraph
from odin_engine.resampling.patches import gather_columns, in_patches

# The graph Laplacian's eigenvalues lie within 2 of zero, and RK4 is stable to 2.78 on the real axis.
LONGEST_STEP = 1.39


class HeatDiffusion(nn.Module):
    """Untrained, it is the fixed process: equal steps, and a kernel as wide as the neighbourhood."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.step_size = nn.Parameter(torch.zeros(()))
        self.pace = nn.Parameter(torch.zeros(steps))
        self.kernel = nn.Sequential(nn.Linear(DESCRIPTORS, 16), nn.SiLU(), last := nn.Linear(16, steps))
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)

    def durations(self) -> Float[Tensor, " steps"]:
        """How long each step lasts. All are positive, so the schedule is monotone."""
        return LONGEST_STEP * torch.sigmoid(4 * (self.step_size + self.pace))

    def forward(self, cloud: CloudGraph) -> list[Float[Tensor, "points 3"]]:
        """The cloud at each time of the schedule, from untouched to most diffused."""
        widths = cloud.radius * (1.5 * torch.tanh(self.kernel(cloud.descriptors))).exp()
        states = [cloud.points]
        for duration, width in zip(self.durations(), widths.T, strict=True):
            weights = heat_kernel(states[-1], cloud.near, width)
            states.append(runge_kutta(states[-1], cloud.near, weights, duration))
        return states


def heat_kernel(
    points: Float[Tensor, "points 3"], near: Int[Tensor, "points near"], width: Float[Tensor, " points"]
) -> Float[Tensor, "points near"]:
    """Gaussian weights that sum to one. A point is its own neighbour, so a narrow kernel holds it still."""

    columns = points.T.contiguous()

    def kernel(patch: slice) -> tuple[Tensor]:
        squared = (gather_columns(columns, near[patch]) - columns[:, None, patch]).square().sum(0)
        return (torch.softmax(squared * (-0.5 / width[patch] ** 2), 0).T,)

    return in_patches(points, kernel)[0]


def runge_kutta(
    points: Float[Tensor, "points 3"],
    near: Int[Tensor, "points near"],
    weights: Float[Tensor, "points near"],
    duration: Float[Tensor, ""],
) -> Float[Tensor, "points 3"]:
    """One RK4 step of the heat equation."""

    def laplacian(field: Tensor) -> Tensor:
        return embedding_bag(near, field, mode="sum", per_sample_weights=weights) - field

    k1 = laplacian(points)
    k2 = laplacian(points + duration / 2 * k1)
    k3 = laplacian(points + duration / 2 * k2)
    k4 = laplacian(points + duration * k3)
    return points + duration / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
