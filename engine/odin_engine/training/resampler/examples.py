"""Training examples: a patch of a shape, sampled and damaged as a scanner might."""

from dataclasses import dataclass, fields

import torch
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor

from odin_engine.resampling.neighbourhoods import CloudGraph, cloud_thickness, neighbourhood_graph
from odin_engine.resampling.patches import curve_order
from odin_engine.training.resampler.shapes import FEWEST, MOST, Shape, gaussian
from odin_engine.training.resampler.solids import between

PATCH = 512
# Patches in one batch lie this many point spacings apart, so that none is another's neighbour.
APART = 150.0


@dataclass(frozen=True)
class Example:
    """Lengths are in spacings of the clean points."""

    poor: CloudGraph
    clean: CloudGraph
    noise: Float[Tensor, "points 1"]
    dense: Float[Tensor, "dense 3"]
    dense_normals: Float[Tensor, "dense 3"]
    probes: Float[Tensor, "points 3"]
    """Random points of the patch's surface, each of which should have an output point near it."""
    nudges: Float[Tensor, "points 3"]
    """Offsets, in each restored point's frame, of the free points that the last step must bring back."""


def noise_level(rng: Generator) -> float:
    kind = rng.random()
    return 0.0 if kind < 0.2 else between(rng, 0.04, 0.4) if kind < 0.46 else rng.uniform(0.35, 2.35)


def damage(points: Float[Tensor, "points 3"], level: float, rng: Generator) -> tuple[Tensor, Tensor]:
    """Noise, and its standard deviation: mostly Gaussian, else uneven, heavy-tailed or along one ray."""
    noise, deviation = gaussian(rng, *points.shape), torch.full((len(points), 1), level)
    kind = rng.random()
    if kind < 0.06:
        deviation = deviation * (1 + 0.6 * torch.sin(points @ gaussian(rng, 3, 1) / 15))
    elif kind < 0.12:
        noise = noise * (0.5 * gaussian(rng, len(points), 1) - 0.25).exp()
    elif kind < 0.18:
        noise = 0.4 * noise + gaussian(rng, len(points), 1) * gaussian(rng, 1, 3) / 1.5
    return noise * deviation, deviation


def random_example(shape: Shape, rng: Generator) -> Example:
    level = noise_level(rng)
    # Sparse clouds are seldom very noisy as well: nothing of the shape would be left.
    count = int(between(rng, FEWEST, 6000) if level < 0.5 else between(rng, 2000 * (level + 0.2), MOST))
    even, spacing = shape.even[:count], (shape.area / count) ** 0.5
    chosen = even if rng.random() < 0.8 else shape.points[rng.choice(len(shape.points), count, replace=False)]
    centre = chosen[rng.integers(count)]
    whole, dense = (chosen - centre) / spacing, (shape.points - centre) / spacing
    noise, deviation = damage(whole, level, rng)
    radius, patch = whole.norm(dim=1).topk(PATCH, largest=False)
    patch = patch[curve_order((whole + noise)[patch])]
    beyond_rim = dense.norm(dim=1) - radius[-1]
    around = (beyond_rim < 2 + level).nonzero()[: 20 * PATCH, 0]
    probes = dense[rng.choice((beyond_rim <= 0).nonzero()[:, 0].numpy(), PATCH)]
    nudges = gaussian(rng, PATCH, 3) * torch.tensor([0.06, 0.3, 0.3])
    poor = neighbourhood_graph((whole + noise)[patch], cloud_thickness(whole + noise, probes=100))
    clean = neighbourhood_graph(whole[patch], cloud_thickness(whole[patch], probes=16))
    return Example(poor, clean, deviation[patch], dense[around], shape.normals[around], probes, nudges)


def join(examples: list[Example], device: torch.device) -> Example:
    """The examples side by side, as one cloud."""
    places = torch.arange(len(examples))
    shifts = APART * (torch.stack([places % 3, places // 3 % 3, places // 9], 1).float())

    def join_clouds(clouds: list[CloudGraph]) -> CloudGraph:
        moved = [
            CloudGraph(
                cloud.points + shifts[place], cloud.near + PATCH * place, cloud.radius, cloud.descriptors
            )
            for place, cloud in enumerate(clouds)
        ]
        return CloudGraph(
            *(joined([getattr(cloud, field.name) for cloud in moved]) for field in fields(CloudGraph))
        )

    def joined(parts: list[Tensor]) -> Tensor:
        return torch.cat(parts).to(device)

    return Example(
        join_clouds([example.poor for example in examples]),
        join_clouds([example.clean for example in examples]),
        joined([example.noise for example in examples]),
        joined([example.dense + shift for example, shift in zip(examples, shifts, strict=True)]),
        joined([example.dense_normals for example in examples]),
        joined([example.probes + shift for example, shift in zip(examples, shifts, strict=True)]),
        joined([example.nudges for example in examples]),
    )
