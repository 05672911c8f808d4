"""Batches of synthetic scans with their answers."""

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
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.training.clips import Frames
from odin_engine.training.poses import random_poses
from odin_engine.training.registration.cloud import CLUTTER
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.people import People
from odin_engine.training.registration.synthesis import scan_people

# On each side. Hands and feet get more than their area's share, since they show how a limb is rolled.
LANDMARKS_PER_PART = {
    **{"pelvis": 3, "spine1": 3, "spine2": 3, "spine3": 4, "neck": 1, "head": 4, "collar": 1},
    **{"hip": 7, "knee": 6, "ankle": 3, "foot": 2, "shoulder": 5, "elbow": 4, "wrist": 3, "hand": 3},
}
BATCHES_PER_DRAW, BATCHES_PER_ECHO = 64, 32


def choose_landmarks(body: BodyModel, count: int) -> Int[Tensor, " count"]:
    """Spread over every part: the left ones, their mirror images, and the crown if `count` is odd."""
    strength, owner = body.weights.max(1)
    times, extra = divmod(count // 2, sum(LANDMARKS_PER_PART.values()))
    chosen = []
    for joint, name in enumerate(body.joint_names):
        if "right" not in name:
            own = (owner == joint) & (body.areas > 0) & (body.template[:, 0] > 0.025)
            own = (own & (strength >= strength[own].quantile(0.3))).nonzero()[:, 0]
            share = times * LANDMARKS_PER_PART[kind_of(name)] + extra * (name == "spine3")
            chosen.append(own[farthest_points(body.template[own], share)])
    left = torch.cat(chosen)
    return torch.cat([left, mirror_partners(body.template)[left], body.template[:, 1].argmax()[None]])[:count]


class Batch(NamedTuple):
    """In the network's frame."""

    members: Float[Tensor, "batch patches members 3"]
    radius_m: Float[Tensor, " batch"]
    ordered: Float[Tensor, "batch ordered 3"]
    parts: Float[Tensor, "batch patches parts_and_clutter"]
    rest_places: Float[Tensor, "batch patches 3"]
    axes: Float[Tensor, "batch patches 3 6"]

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(rows.to(device) for rows in self))

    def mirrored(self) -> "Batch":
        flip = torch.tensor([-1.0, 1, 1])
        joints = opposites(SMPL_NAMES)
        landmarks = self.ordered.shape[1] - len(joints)
        half = landmarks // 2
        order = [*range(half, 2 * half), *range(half), *range(2 * half, landmarks)]
        order += [landmarks + joint for joint in joints]
        return Batch(
            members=self.members * flip,
            radius_m=self.radius_m,
            ordered=self.ordered[:, order] * flip,
            parts=self.parts[..., [*joints, len(joints)]],
            rest_places=self.rest_places * flip,
            axes=self.axes * flip[:, None] * flip.repeat(2),
        )


class Examples(torch.utils.data.Dataset[Batch]):
    """Batch number n is the same whenever it is asked for. No scan is turned: the network cannot tell."""

    def __init__(
        self, frames: Frames, network: Denoiser, batch_size: int, seed: int, people: People | None = None
    ) -> None:
        self.frames, self.landmarks, self.batch_size, self.seed = (
            frames,
            network.landmarks.cpu(),
            batch_size,
            seed,
        )
        self.cut, self.points = network.cut, network.scan_points
        self.wardrobe, self.body = Wardrobe(people), load_body()
        self.drawn: tuple[int, Frames] | None = None
        self.recent = lru_cache(BATCHES_PER_ECHO)(self.synthesise)

    def poses(self, number: int) -> Frames:
        draw, place = divmod(number, BATCHES_PER_DRAW)
        if self.drawn is None or self.drawn[0] != draw:
            self.drawn = (
                draw,
                random_poses(self.frames, BATCHES_PER_DRAW * self.batch_size, self.seed * 10**6 + draw),
            )
        return Frames(*(rows[place::BATCHES_PER_DRAW] for rows in vars(self.drawn[1]).values()))

    def __getitem__(self, number: int) -> Batch:
        """Each batch comes again a little later as its mirror image, which is new to the network and free."""
        run, place = divmod(number, BATCHES_PER_ECHO)
        batch = self.recent(run // 2 * BATCHES_PER_ECHO + place)
        return batch.mirrored() if run % 2 else batch

    def synthesise(self, number: int) -> Batch:
        rng = np.random.default_rng([self.seed, number])
        scanned = scan_people(self.wardrobe, self.poses(number), self.points, rng)
        people, scans = [one.person for one in scanned], [one.cloud for one in scanned]
        patches = self.cut(stacked([scan.points for scan in scans]))
        sources = np.take_along_axis(np.stack([scan.sources for scan in scans]), patches.seeds.numpy(), 1)
        ordered = stacked([np.vstack([p.skin[self.landmarks], p.joints[SMPL_IN_SMPLH]]) for p in people])
        skin_axes = stacked([person.vertex_turns[own] for person, own in zip(people, sources, strict=True)])
        trunk_axes = stacked([person.turns[6] for person in people])[:, None].expand_as(skin_axes)
        clutter = torch.tensor(sources == CLUTTER)[..., None]
        return Batch(
            members=patches.members,
            radius_m=patches.radius.flatten(),
            ordered=(ordered - patches.centre) / patches.radius,
            parts=torch.cat([self.body.weights[sources] * ~clutter, clutter], -1),
            rest_places=self.body.template[sources],
            axes=torch.cat([skin_axes, trunk_axes], -1),
        )


def stacked(arrays: list[np.ndarray]) -> Tensor:
    return torch.tensor(np.stack(arrays), dtype=torch.float32)
