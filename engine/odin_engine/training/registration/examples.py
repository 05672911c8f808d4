"""Batches of synthetic scans with their answers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.angles import kind_of
from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_IN_SMPLH, SMPL_NAMES, opposites
from odin_engine.geometry.mesh import mirror_partners
from odin_engine.geometry.sampling import farthest_points
from odin_engine.registration.network.denoiser import Denoiser, Label
from odin_engine.training.clips import Frames
from odin_engine.training.poses import random_poses
from odin_engine.training.registration.cloud import HELD, SCENERY
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.synthesis import Scanned, scan_people

# On each side. Hands and feet get more than their area's share, since they show how a limb is rolled.
_LANDMARKS_PER_PART = {
    **{"pelvis": 3, "spine1": 3, "spine2": 3, "spine3": 4, "neck": 1, "head": 4, "collar": 1},
    **{"hip": 7, "knee": 6, "ankle": 3, "foot": 2, "shoulder": 5, "elbow": 4, "wrist": 3, "hand": 3},
}
_BATCHES_PER_DRAW, _BATCHES_PER_ECHO = 64, 128
"""Poses are cheaper drawn in bulk, and an echo is newer to the network after many other batches."""
_SHOWINGS = 4
"""Of each batch, which costs more to synthesise than to learn from."""
_PAIR_SHARE = 0.13
"""Of the scans. Few real ones hold two people, but a pair is the harder thing to learn."""
_WHOLE_NEIGHBOUR = 0.6
"""A second person with this share of the first one's points could as well be the subject."""
_CHEST = SMPL_NAMES.index("spine2")


def choose_landmarks(body: BodyModel, count: int) -> Int[Tensor, " count"]:
    """Spread over every part: the left ones, their mirror images, and the crown if `count` is odd."""
    strength, owner = body.weights.max(1)
    times, extra = divmod(count // 2, sum(_LANDMARKS_PER_PART.values()))
    chosen = []
    for joint, name in enumerate(body.joint_names):
        if "right" not in name:
            own = (owner == joint) & (body.areas > 0) & (body.template[:, 0] > 0.025)
            own = (own & (strength >= strength[own].quantile(0.3))).nonzero()[:, 0]
            share = times * _LANDMARKS_PER_PART[kind_of(name)] + extra * (name == "spine3")
            chosen.append(own[farthest_points(body.template[own], share)])
    left = torch.cat(chosen)
    return torch.cat([left, mirror_partners(body.template)[left], body.template[:, 1].argmax()[None]])[:count]


class Batch(NamedTuple):
    """In the network's frame."""

    members: Float[Tensor, "batch patches members 3"]
    radius_m: Float[Tensor, " batch"]
    ordered: Float[Tensor, "batch 2 ordered 3"]
    """Of each of two people, or of a lone person twice."""
    parts: Float[Tensor, "batch patches parts_and_clutter"]
    rest_places: Float[Tensor, "batch patches 3"]
    axes: Float[Tensor, "batch patches 3 6"]
    chests: Float[Tensor, "batch patches 3"]
    labels: Int[Tensor, "batch patches"]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(rows.to(device) for rows in self))

    def mirrored(self) -> "Batch":
        flip = torch.tensor([-1.0, 1, 1])
        joints = opposites(SMPL_NAMES)
        landmarks = self.ordered.shape[2] - len(joints)
        half = landmarks // 2
        order = [*range(half, 2 * half), *range(half), *range(2 * half, landmarks)]
        order += [landmarks + joint for joint in joints]
        return Batch(
            members=self.members * flip,
            radius_m=self.radius_m,
            ordered=self.ordered[:, :, order] * flip,
            parts=self.parts[..., [*joints, len(joints)]],
            rest_places=self.rest_places * flip,
            axes=self.axes * flip[:, None] * flip.repeat(2),
            chests=self.chests * flip,
            labels=self.labels,
        )


class Examples(torch.utils.data.Dataset[Batch]):
    """Batch number n is the same whenever it is asked for. No scan is turned: the network cannot tell."""

    def __init__(
        self, frames: Frames, network: Denoiser, batch_size: int, seed: int, wardrobe: Wardrobe | None = None
    ) -> None:
        self.frames, self.landmarks, self.batch_size, self.seed = (
            frames,
            network.landmarks.cpu(),
            batch_size,
            seed,
        )
        self.cut, self.points = network.cut, network.scan_points
        self.wardrobe, self.body = wardrobe or Wardrobe(), load_body()
        self.drawn: tuple[int, Frames] | None = None
        self.recent = lru_cache(_BATCHES_PER_ECHO)(self.synthesise)

    def poses(self, number: int) -> Frames:
        draw, place = divmod(number, _BATCHES_PER_DRAW)
        if self.drawn is None or self.drawn[0] != draw:
            self.drawn = (
                draw,
                random_poses(self.frames, _BATCHES_PER_DRAW * self.batch_size, self.seed * 10**6 + draw),
            )
        return Frames(*(rows[place::_BATCHES_PER_DRAW] for rows in vars(self.drawn[1]).values()))

    def __getitem__(self, number: int) -> Batch:
        """Each batch comes again later under other noise, and every other time as its mirror image."""
        run, place = divmod(number, _BATCHES_PER_ECHO)
        batch = self.recent(run // _SHOWINGS * _BATCHES_PER_ECHO + place)
        return batch.mirrored() if run % 2 else batch

    def synthesise(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        scans = scan_people(self.wardrobe, self.poses(number), self.points, rng, _PAIR_SHARE)
        patches = self.cut(_stacked([scan.cloud.points for scan in scans]))
        answers = [
            self._answers(scan, seeds) for scan, seeds in zip(scans, patches.seeds.numpy(), strict=True)
        ]
        ordered, parts, rest_places, axes, chests, labels = map(_stacked, zip(*answers, strict=True))
        return Batch(
            members=patches.members,
            radius_m=patches.radius.flatten(),
            ordered=(ordered - patches.centre[:, None]) / patches.radius[:, None],
            parts=parts,
            rest_places=rest_places,
            axes=axes,
            chests=(chests - patches.centre) / patches.radius,
            labels=labels.long(),
        )

    def _answers(self, scan: Scanned, seeds: Int[np.ndarray, " patches"]) -> tuple[np.ndarray, ...]:
        """A scan's rows of a Batch, from `ordered` on, in the scan's own frame."""
        first, second = scan.person, scan.neighbour or scan.person
        sources, count = scan.cloud.sources[seeds], len(first.skin)
        vertices, theirs = sources % count, sources >= count
        # A scrap of a neighbour is clutter, but a whole one is as good an answer as the first person.
        own_points = ((scan.cloud.sources >= 0) & (scan.cloud.sources < count)).sum()
        is_whole = (scan.cloud.sources >= count).sum() > _WHOLE_NEIGHBOUR * own_points
        clutter = ((sources < 0) | (theirs & ~is_whole))[:, None]
        axes = [
            np.concatenate(
                [one.vertex_turns[vertices], np.broadcast_to(one.turns[_CHEST], (len(seeds), 3, 3))], -1
            )
            for one in (first, second)
        ]
        answers = first, second if is_whole else first
        return (
            np.stack([np.vstack([one.skin[self.landmarks], one.joints[SMPL_IN_SMPLH]]) for one in answers]),
            np.hstack([self.body.weights.numpy()[vertices] * ~clutter, clutter]),
            self.body.template.numpy()[vertices],
            np.where(theirs[:, None, None], axes[1], axes[0]),
            np.where(theirs[:, None], second.joints[_CHEST], first.joints[_CHEST]),
            np.select([sources == HELD, sources == SCENERY], [Label.HELD, Label.SCENERY], Label.PERSON),
        )


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.tensor(np.stack(arrays), dtype=torch.float32)
