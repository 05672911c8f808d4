"""The refined variational bound: prior, step and reconstruction terms, on distances between clouds."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.resampling.network import Resampler
from odin_engine.resampling.patches import gather_rows
from odin_engine.resampling.spreading import repel
from odin_engine.resampling.surfels import Surfels
from odin_engine.training.resampler.examples import Example

COVER, TRANSPORT, NORMAL, SLIP = 0.6, 0.2, 0.15, 0.2
PRIOR, STEP = 0.1, 0.25


@dataclass(frozen=True)
class Plan:
    """How each point's mass is shared among its near targets."""

    targets: Int[Tensor, "points near"]
    shares: Float[Tensor, "points near"]


def transport_plan(points: Float[Tensor, "points 3"], targets: Float[Tensor, "points 3"]) -> Plan:
    """Sinkhorn's iteration on the near pairs alone. Lengths are in point spacings."""
    distance, near = Neighbours(targets).query(points, 10)
    shares = torch.softmax(-distance.square() / 0.12, 1) + 1e-12
    for _ in range(12):
        received = shares.new_zeros(len(targets)).index_add_(0, near.flatten(), shares.flatten())
        shares = shares / gather_rows(received, near)
        shares = shares / shares.sum(1, keepdim=True)
    return Plan(near, shares)


def soft_length(vectors: Float[Tensor, "*batch dims"]) -> Float[Tensor, "*batch"]:
    return (vectors.square().sum(-1) + 1e-5).sqrt()


def gaps(targets: Float[Tensor, "targets 3"], points: Float[Tensor, "points 3"]) -> Float[Tensor, " targets"]:
    """Chamfer's inward half."""
    return soft_length(targets - points[Neighbours(points).query(targets)[1][:, 0]])


class Truth:
    """Distances to an example's true surface, each point's weighted against its noise."""

    def __init__(self, example: Example) -> None:
        self.example = example
        self.index = Neighbours(example.dense)
        # Else the noisiest patches would drown the clean ones, whose errors are ten times smaller.
        self.weight = 1 / (0.6 + 0.6 * example.noise[:, 0])

    def surface(self, points: Float[Tensor, "points 3"], normals: Float[Tensor, "points 3"]) -> Tensor:
        """Chamfer's outward half, taken to the tangent disc of a dense sample, and the normals' error."""
        nearest = self.index.query(points)[1][:, 0]
        offset, true_normals = points - self.example.dense[nearest], self.example.dense_normals[nearest]
        beyond_disc = (soft_length(offset) - 0.45).relu()
        distance = soft_length(torch.stack([(offset * true_normals).sum(1), beyond_disc], 1))
        tilt = soft_length(torch.linalg.cross(normals, true_normals))
        return (self.weight * (distance + NORMAL * tilt)).mean()

    def cloud(self, state: Surfels, diffused: Float[Tensor, "points 3"], plan: Plan) -> Tensor:
        """Chamfer and earth mover's distances to the clean cloud as `diffused`.

        The diffused surface is known only at the clean points, so the state is carried back by
        their displacements and measured against the dense truth.
        """
        clean = self.example.clean.points
        points = state.points - (plan.shares[:, None] @ gather_rows(diffused - clean, plan.targets))[:, 0]
        transport = (plan.shares * soft_length(gather_rows(clean, plan.targets) - points[:, None])).sum(1)
        spread = (self.weight * (COVER * gaps(clean, points) + TRANSPORT * transport)).mean()
        return self.surface(points, state.normals) + spread

    def output(self, placed: Surfels, start: Float[Tensor, "points 3"]) -> Tensor:
        """Chamfer's distance, and a price on sliding, lest points crowd where the surface is surest."""
        slip = soft_length(torch.linalg.cross(placed.points - start, placed.normals.detach()))
        spread = (self.weight * (COVER * gaps(self.example.probes, placed.points) + SLIP * slip)).mean()
        return self.surface(placed.points, placed.normals) + spread


def bound(network: Resampler, example: Example) -> dict[str, Tensor]:
    """The bound's terms, which sum to the loss."""
    truth = Truth(example)
    states = list(network(example.poor))
    surface = states[-1]
    plan = transport_plan(surface.points.detach(), example.clean.points)
    targets = reversed(network.heat(example.clean))
    prior, *steps, restored = (truth.cloud(*pair, plan) for pair in zip(states, targets, strict=True))
    with torch.no_grad():
        free = repel(surface.points + (example.nudges[:, None] @ surface.frames)[:, 0], surface.normals)
    return {
        "prior": PRIOR * prior,
        "steps": STEP * torch.stack(steps).sum(),
        "restored": restored,
        "reconstruction": truth.output(network.project(free, surface), free),
        "noise": 0.08 * ((network.noise(surface) - example.noise).abs() / (0.15 + example.noise)).mean(),
    }
