"""What the network says of each candidate: where the body may lie, and which points are the person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import bone_differences
from odin_engine.fitting.fingers import HANDS
from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.registration.isolate.candidates import Candidate
from odin_engine.registration.isolate.config import ISOLATION
from odin_engine.registration.models import Models
from odin_engine.registration.predict.diffusion import sample
from odin_engine.registration.predict.hypotheses import Hypotheses, group_samples, part_distances
from odin_engine.registration.predict.target import make_target


@dataclass(frozen=True)
class Sampling:
    samples: int
    diffusion_steps: int
    hypotheses: int
    """At most so many different samples are fitted and ranked."""
    first_samples: int | None = None
    """If so many agree on what the scan shows, though drawn in haste, they stand for all the samples."""
    agreed_m: float = 0.06
    """In every part. Two thirds of what makes two hypotheses, so that a loose part gets more."""
    shown_m: float = 0.1
    """A landmark further than this from the scan is a guess. Skin in a crease or under a coat is nearer."""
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
    apart_m: float = np.inf
    """No part lies further from itself in another sample."""


@dataclass(frozen=True)
class Prediction:
    candidate: Candidate
    target: Target
    noise_m: float
    hypotheses: Hypotheses

    @classmethod
    def of(cls, samples: OrderedSamples, models: Models, sampling: Sampling) -> "Prediction":
        candidate, parents = samples.candidate, models.body.parents
        hypotheses = group_samples(samples.ordered, models.ordered, sampling.hypotheses, samples.apart_m)
        joints = hypotheses.anchors.places[0, -len(parents) :]
        trust = (1 - samples.clutter).clamp_min(sampling.least_trust)
        target, noise_m = make_target(candidate, trust, joints, parents)
        return cls(candidate, target, max(noise_m, HANDS.noisiest_m * candidate.denoised), hypotheses)


def _subsets(candidates: Sequence[Candidate], count: int, size: int) -> Float[Tensor, "samples size 3"]:
    """Each sample sees its own subset of the points, so that their errors are more nearly independent."""
    pools = [min(one.even_points or len(one.points), 2 * size) for one in candidates]
    chosen = [
        [np.resize(one.rng.permutation(pool), size) for _ in range(count)]
        for one, pool in zip(candidates, pools, strict=True)
    ]
    rows = torch.tensor(np.array(chosen), device=candidates[0].points.device)
    return torch.cat([one.points[own] for one, own in zip(candidates, rows, strict=True)])


@dataclass(frozen=True)
class _Drawn:
    """One candidate's samples as the network gave them, each with the patches that it saw."""

    candidate: Candidate
    ordered: Float[Tensor, "samples ordered 3"]
    patch_places: Float[Tensor, "samples patches 3"]
    patch_clutter: Float[Tensor, "samples patches"]
    size: float
    """How many times the mean body's size the sampled skeletons are."""
    apart: float
    """The furthest that any part lies from itself in another sample."""
    off_scan: float
    """The furthest that a landmark of the first sample lies from the scan."""

    def at_mean_size(self) -> OrderedSamples:
        near = Neighbours(self.patch_places.flatten(0, 1)).query(self.candidate.points, 3)[1]
        factor, clutter = 1 / self.size, self.patch_clutter.flatten()[near].mean(1)
        return OrderedSamples(
            self.candidate.resized(factor), factor * self.ordered, clutter, factor * self.apart
        )

    def are_settled(self, sampling: Sampling) -> bool:
        """Whether they agree, and the scan shows all of them. A few guesses may agree by chance."""
        return self.apart < sampling.agreed_m * self.size and self.off_scan < sampling.shown_m * self.size


def _measures(
    candidate: Candidate, ordered: Float[Tensor, "samples ordered 3"], models: Models
) -> Float[Tensor, " 3"]:
    """The last three fields of `_Drawn`."""
    body, network = models.body, models.network
    joints = torch.cat([body.joint_template[None], ordered[:, -len(body.parents) :]])
    lengths = (bone_differences(body.parents, joints.device)[1:] @ joints).norm(dim=-1).sum(1)
    gaps = torch.cdist(ordered[0, : len(network.landmarks)], candidate.points[: network.scan_points])
    apart = part_distances(ordered, models.ordered).max()
    return torch.stack([lengths[1:].median() / lengths[0], apart, gaps.amin(1).max()])


def _draw(candidates: Sequence[Candidate], models: Models, count: int, sampling: Sampling) -> list[_Drawn]:
    """Either every candidate has a rough pose to start from, or none has."""
    network, rngs = models.network, [one.rng for one in candidates]
    patches = network.cut(_subsets(candidates, count, network.scan_points))
    encoded, start = network.encode(patches.members), None
    poses = [one.rough.vertices(models.ordered, one.origin, one.size) for one in candidates if one.rough]
    if poses:
        start = (torch.stack(poses).repeat_interleave(count, 0) - patches.centre) / patches.radius
    # From a rough pose every step is at quiet noise, which would not hide a rough estimate's error.
    hasty = count < sampling.samples and start is None
    sampled = sample(network, encoded, count, sampling.diffusion_steps, rngs, start, hasty)

    ordered, places = (
        (patches.centre + patches.radius * rows).unflatten(0, (-1, count))
        for rows in (sampled, patches.members[:, :, 0])
    )
    measures = torch.stack([_measures(*each, models) for each in zip(candidates, ordered, strict=True)])
    clutter = network.clutter(encoded).split(count)
    return [*map(_Drawn, candidates, ordered, places, clutter, *measures.T.tolist())]


def sample_ordered_points(
    candidates: Sequence[Candidate], models: Models, sampling: Sampling
) -> list[OrderedSamples]:
    """A few hasty samples of each candidate. Where those disagree, all are drawn afresh and with care."""
    first = min(sampling.first_samples or sampling.samples, sampling.samples)
    drawn = _draw(candidates, models, first, sampling)
    doubted = [row for row, one in enumerate(drawn) if not one.are_settled(sampling)]
    if doubted and first < sampling.samples:
        afresh = _draw([candidates[row] for row in doubted], models, sampling.samples, sampling)
        for row, own in zip(doubted, afresh, strict=True):
            drawn[row] = own
    for row, one in enumerate(candidates):
        if one.rough and sampling.hypotheses > 1:
            # The user's own pose competes too, in case the network overrules what they corrected.
            pose = one.rough.vertices(models.ordered, one.origin, one.size)
            drawn[row] = replace(
                drawn[row], ordered=torch.cat([drawn[row].ordered, pose[None]]), apart=np.inf
            )
    return [one.at_mean_size() for one in drawn]


def person_share(candidate: Candidate, models: Models) -> float:
    """How much of it the network takes for a person, from one encoding and with no diffusion."""
    network = models.network
    patches = network.cut(_subsets([candidate], 1, network.scan_points))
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
