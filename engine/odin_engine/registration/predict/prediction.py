"""What the network says of each candidate: where the body may lie, and which points are the person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.fingers import HANDS
from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.isolate.candidates import Candidate
from odin_engine.registration.isolate.config import ISOLATION
from odin_engine.registration.models import Models
from odin_engine.registration.predict.diffusion import sample
from odin_engine.registration.predict.hypotheses import Hypotheses, group_samples
from odin_engine.registration.predict.target import make_target


@dataclass(frozen=True)
class Sampling:
    samples: int
    diffusion_steps: int
    hypotheses: int
    """At most so many different samples are fitted and ranked."""
    least_trust: float = 0.05
    """What a point counts that is surely clutter, since loose clothes count as that too."""
    cluttered: float = 0.3
    """With a larger share of clutter, the person has too few patches, and the network looks again."""
    clear_of_body_m: float = 0.25
    """Clutter is left out of that second look only this far from the samples, which spares a skirt."""


@dataclass(frozen=True)
class OrderedSamples:
    """In a frame where the person is of the mean body's size."""

    candidate: Candidate
    ordered: Float[Tensor, "samples ordered 3"]
    clutter: Float[Tensor, " points"]
    """How likely each of the candidate's points is to be something other than the person."""


@dataclass(frozen=True)
class Prediction:
    candidate: Candidate
    target: Target
    noise_m: float
    hypotheses: Hypotheses

    @classmethod
    def of(cls, samples: OrderedSamples, models: Models, sampling: Sampling) -> "Prediction":
        candidate, parents = samples.candidate, models.body.parents
        hypotheses = group_samples(samples.ordered, models.ordered, sampling.hypotheses)
        joints = hypotheses.anchors.places[0, -len(parents) :]
        trust = (1 - samples.clutter).clamp_min(sampling.least_trust)
        target, noise_m = make_target(candidate, trust, joints, parents)
        return cls(candidate, target, max(noise_m, HANDS.noisiest_m * candidate.denoised), hypotheses)


def _subsets(candidate: Candidate, count: int, size: int) -> Float[Tensor, "count size 3"]:
    """Each sample sees its own subset of the points, so that their errors are more nearly independent."""
    pool = min(candidate.even_points or len(candidate.points), 2 * size)
    chosen = np.stack([np.resize(candidate.rng.permutation(pool), size) for _ in range(count)])
    return candidate.points[torch.tensor(chosen, device=candidate.points.device)]


def _relative_size(ordered: Float[Tensor, "samples ordered 3"], body: BodyModel) -> float:
    """How many times the mean body's size the sampled skeletons are."""
    joints = torch.cat([body.joint_template[None], ordered[:, -len(body.parents) :]])
    lengths = (joints[:, 1:] - joints[:, list(body.parents[1:])]).norm(dim=-1).sum(1)
    return float(lengths[1:].median() / lengths[0])


def _at_mean_size(
    candidate: Candidate, ordered: Tensor, patch_places: Tensor, patch_clutter: Tensor, body: BodyModel
) -> OrderedSamples:
    near = Neighbours(patch_places.flatten(0, 1)).query(candidate.points, 3)[1]
    factor = 1 / _relative_size(ordered, body)
    return OrderedSamples(candidate.resized(factor), factor * ordered, patch_clutter.flatten()[near].mean(1))


def sample_ordered_points(
    candidates: Sequence[Candidate], models: Models, sampling: Sampling
) -> list[OrderedSamples]:
    """Either every candidate has a rough pose to start from, or none has."""
    network, count = models.network, sampling.samples
    patches = network.cut(torch.cat([_subsets(one, count, network.scan_points) for one in candidates]))
    encoded, start = network.encode(patches.members), None
    poses = [one.rough.vertices(models.ordered, one.origin, one.size) for one in candidates if one.rough]
    if poses:
        start = (torch.stack(poses).repeat_interleave(count, 0) - patches.centre) / patches.radius
    sampled = sample(
        network, encoded, count, sampling.diffusion_steps, [one.rng for one in candidates], start
    )

    ordered, places = (
        (patches.centre + patches.radius * rows).unflatten(0, (-1, count))
        for rows in (sampled, patches.members[:, :, 0])
    )
    if poses and sampling.hypotheses > 1:
        # The user's own pose competes too, in case the network overrules what they corrected.
        ordered = torch.cat([ordered, torch.stack(poses)[:, None]], 1)
    rows = zip(candidates, ordered, places, network.clutter(encoded).split(count), strict=True)
    return [_at_mean_size(*row, models.body) for row in rows]


def person_share(candidate: Candidate, models: Models) -> float:
    """How much of it the network takes for a person, at a tenth of the cost of a prediction."""
    network = models.network
    patches = network.cut(_subsets(candidate, 1, network.scan_points))
    return 1 - float(network.clutter(network.encode(patches.members)).mean())


def _uncluttered(samples: OrderedSamples, sampling: Sampling) -> Candidate | None:
    """The candidate less the clutter that stands clear of the body, if there is much."""
    candidate, clutter = samples.candidate, samples.clutter > 0.5
    if clutter.float().mean() <= sampling.cluttered:
        return None
    distance = Neighbours(samples.ordered.flatten(0, 1)).query(candidate.points, 3)[0][:, -1]
    kept = ~(clutter & (distance > sampling.clear_of_body_m))
    worthwhile = ISOLATION.fewest_points <= kept.sum() < (1 - sampling.cluttered / 2) * len(kept)
    return candidate.subset(kept) if worthwhile else None


def predict(candidates: Sequence[Candidate], models: Models, sampling: Sampling) -> list[Prediction]:
    samples = dict(enumerate(sample_ordered_points(candidates, models, sampling)))
    # A plinth or a chair takes patches from the person, so the network looks again without it.
    if again := {row: clear for row, one in samples.items() if (clear := _uncluttered(one, sampling))}:
        samples.update(zip(again, sample_ordered_points([*again.values()], models, sampling), strict=True))
    return [Prediction.of(one, models, sampling) for one in samples.values()]
