"""Ordered diffusion on figures: for each, several guesses at where the body's ordered points lie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.diffusion import sample
from odin_engine.registration.figure import Figure
from odin_engine.registration.hypotheses import standard_size
from odin_engine.registration.models import Models
from odin_engine.registration.subject import Subject
from odin_engine.schema.options import Effort


@dataclass(frozen=True)
class Guesses:
    """In a frame where the person is of the standard size."""

    figure: Figure
    ordered: Float[Tensor, "samples ordered 3"]
    clutter: Float[Tensor, " points"]
    """How likely each of the figure's points is to be something other than the person."""

    @classmethod
    def of(
        cls, figure: Figure, ordered: Tensor, places: Tensor, clutter: Tensor, models: Models
    ) -> "Guesses":
        """From the samples, and the `places` and `clutter` of their patches, in the figure's frame."""
        near = Neighbours(places.flatten(0, 1)).query(figure.points, 3)[1]
        factor = 1 / standard_size(ordered, models.body)
        return cls(figure.resized(factor), factor * ordered, clutter.flatten()[near].mean(1))


def subsets(figure: Figure, count: int, size: int, rng: np.random.Generator) -> Float[Tensor, "count size 3"]:
    """Each sample sees its own subset of the points, so that their errors are more nearly independent."""
    pool = min(len(figure.points), 2 * size)
    chosen = np.stack([np.resize(rng.permutation(pool), size) for _ in range(count)])
    return figure.points[torch.tensor(chosen, device=figure.points.device)]


def guess(
    subjects: Sequence[Subject], figures: Sequence[Figure], models: Models, effort: Effort
) -> list[Guesses]:
    """Either every subject has a rough pose to start from, or none has."""
    network, count, rngs = models.network, effort.samples, [subject.rng for subject in subjects]
    seen = [
        subsets(figure, count, network.scan_points, rng) for figure, rng in zip(figures, rngs, strict=True)
    ]
    patches = network.cut(torch.cat(seen))
    scans, start = network.encode(patches.members), None
    poses = [
        subject.rough.ordered_points(figure, models.ordered)
        for subject, figure in zip(subjects, figures, strict=True)
        if subject.rough
    ]
    if poses:
        start = (torch.stack(poses).repeat_interleave(count, 0) - patches.centre) / patches.radius
    sampled = sample(network, scans, count, effort.diffusion_steps, rngs, start)

    ordered, places = (
        (patches.centre + patches.radius * rows).unflatten(0, (-1, count))
        for rows in (sampled, patches.members[:, :, 0])
    )
    if poses and effort.hypotheses > 1:
        # The user's own pose competes too, in case the network overrules what they corrected.
        ordered = torch.cat([ordered, torch.stack(poses)[:, None]], 1)
    rows = zip(figures, ordered, places, network.clutter(scans).split(count), strict=True)
    return [Guesses.of(*row, models) for row in rows]
