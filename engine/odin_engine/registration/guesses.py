"""Ordered diffusion on a figure: several guesses at where the body's ordered points lie."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.diffusion import sample
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.options import Effort


@dataclass(frozen=True)
class Guesses:
    ordered: Float[Tensor, "samples ordered 3"]
    patch_places: Float[Tensor, "patches 3"]
    patch_clutter: Float[Tensor, " patches"]

    def clutter_at(self, points: Float[Tensor, "points 3"]) -> Float[Tensor, " points"]:
        """How likely each point is to be something other than the person."""
        return self.patch_clutter[Neighbours(self.patch_places).query(points, 3)[1]].mean(1)

    def resized(self, factor: float) -> "Guesses":
        return Guesses(self.ordered * factor, self.patch_places * factor, self.patch_clutter)


def sample_ordered_points(
    points: Float[Tensor, "points 3"],
    network: Denoiser,
    effort: Effort,
    rng: np.random.Generator,
    start: Float[Tensor, "ordered 3"] | None = None,
) -> Guesses:
    """Each sample sees its own subset of the points, so that their errors are more nearly independent."""
    pool = min(len(points), 2 * network.scan_points)
    subsets = np.stack([np.resize(rng.permutation(pool), network.scan_points) for _ in range(effort.samples)])
    patches = network.cut(points[torch.tensor(subsets, device=points.device)])
    scan = network.encode(patches.members)
    start = None if start is None else (start - patches.centre) / patches.radius
    ordered = sample(network, scan, effort.samples, effort.diffusion_steps, rng, start)
    return Guesses(
        ordered=patches.centre + patches.radius * ordered,
        patch_places=(patches.centre + patches.radius * patches.members[:, :, 0]).flatten(0, 1),
        patch_clutter=network.clutter(scan).flatten(),
    )
