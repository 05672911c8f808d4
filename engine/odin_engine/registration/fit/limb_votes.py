"""Other places where a limb could lie, by a Hough transform for tubes.

Each of the scan's points votes for the place one limb's radius beneath it. The votes of a tube meet on its
axis, so a posture whose bones pass through many votes lies along a tube that nothing else explains.
"""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import grid_sample

from odin_engine.body.angles import limits, to_rotations
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import PART_NAMES
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sums import binned


@dataclass(frozen=True)
class VotingConfig:
    cell_m: float = 0.03
    """A wrist's radius. Finer, and the votes of a sleeve would not meet."""
    cells: int = 66
    """Along each side of the cube about the limb's root, which must hold a leg."""
    postures: int = 8192
    """Over four angles' ranges, which puts one within about 10 cm of any wrist or ankle."""
    kept: int = 200
    jitters_rad: tuple[float, ...] = (0.12, 0.06)
    """The best postures are varied by each of these in turn,"""
    variations: int = 12
    """so many times each."""
    distinct_m: float = 0.08
    """Postures whose joints are all nearer than this would end as the same fit."""
    least_share: float = 0.7
    """Of the votes for where the limb now is. A fitted posture gathers more than a guessed one."""
    proposals: int = 6


VOTING = VotingConfig()
ALONG_BONES = ((0.5, 0.7, 0.9), (0.1, 0.3, 0.5, 0.7, 0.9, 1.1))
"""Where votes are counted, as shares of each bone. The first half of a limb is sunk in the trunk."""


@dataclass(frozen=True)
class Limb:
    name: str
    joints: list[int]
    """Shoulder, elbow, wrist and hand; or hip, knee, ankle and foot."""
    radii_m: tuple[float, float]
    """Of an average adult's upper and lower segment."""

    @property
    def part(self) -> int:
        return PART_NAMES.index(self.name)


def limbs_of(body: BodyModel) -> list[Limb]:
    kinds = (
        ("arm", ("shoulder", "elbow", "wrist", "hand"), (0.045, 0.035)),
        ("leg", ("hip", "knee", "ankle", "foot"), (0.07, 0.048)),
    )
    return [
        Limb(f"{side}_{kind}", [body.joint_names.index(f"{side}_{joint}") for joint in joints], radii)
        for kind, joints, radii in kinds
        for side in ("left", "right")
    ]


def _tally(places: Float[Tensor, "points 3"], votes: Float[Tensor, " points"]) -> Float[Tensor, "1 1 z y x"]:
    """Each vote is shared among the corners of its cell. `places` are from the middle of the cube."""
    count = VOTING.cells
    at = places / VOTING.cell_m + (count - 1) / 2
    votes, at = votes * ((at >= 0) & (at < count - 1)).all(1), at.clamp(0, count - 1.001)
    corners = at.floor()[:, None] + torch.cartesian_prod(*[at.new_tensor([0, 1])] * 3)
    shares = (1 - (corners - at[:, None]).abs()).prod(-1) * votes[:, None]
    cells = (corners @ at.new_tensor([1, count, count**2])).long()
    return binned(shares.reshape(-1, 1), cells.flatten(), count**3).reshape(1, 1, count, count, count)


class _Poll:
    def __init__(self, fit: Fit, body: BodyModel, limb: Limb, target: Target, areas: Tensor) -> None:
        skeleton, root = fit.skeleton(body), limb.joints[0]
        self.names = tuple(body.joint_names[joint] for joint in limb.joints[:2])
        self.above = skeleton.turns[0, body.parents[root]]
        self.bones = fit.scale * skeleton.rest_joints[0, limb.joints[:3]].diff(dim=0)
        points = target.points[0] - (fit.place + fit.scale * skeleton.joints[0, root])
        self.tallies = [
            _tally(points - radius * target.normals[0], areas / radius) for radius in limb.radii_m
        ]

    def count(
        self, angles: Float[Tensor, "postures 2 3"]
    ) -> tuple[Float[Tensor, " postures"], Float[Tensor, "postures 2 3"]]:
        """Each posture's votes, and where its two bones end."""
        upper, lower = to_rotations(angles, self.names).unbind(1)
        bones = rotate(self.above @ torch.stack([upper, upper @ lower], 1), self.bones)
        ends, half = bones.cumsum(1), VOTING.cell_m * (VOTING.cells - 1) / 2
        votes = angles.new_zeros(len(angles))
        for bone, (tally, along) in enumerate(zip(self.tallies, ALONG_BONES, strict=True)):
            places = ends[:, bone, None] + (ends.new_tensor(along)[:, None] - 1) * bones[:, bone, None]
            # The root favours a limb that shows all along over one that crosses a thick bundle of votes.
            votes += grid_sample(tally, places[None, None] / half, align_corners=True)[0, 0, 0].sqrt().sum(1)
        return votes, ends


def propose(fit: Fit, body: BodyModel, limb: Limb, target: Target, areas: Float[Tensor, " points"]) -> Fit:
    """Copies of one fit with the limb elsewhere, if anywhere. `areas` is what each point has left to give."""
    poll, rng = _Poll(fit, body, limb, target, areas), np.random.default_rng(0)
    low, high = limits(poll.names, areas.device)
    # An elbow or a knee only bends. Its other angles do not move the end of the limb.
    free = torch.stack([torch.ones_like(low[0]), ((high - low)[1] == (high - low)[1].max()).float()])
    angles = free * low.lerp(high, areas.new_tensor(rng.random((VOTING.postures, 2, 3))))
    for jitter in VOTING.jitters_rad:
        best = angles[poll.count(angles)[0].topk(VOTING.kept).indices]
        varied = best + free * areas.new_tensor(rng.normal(0, jitter, (VOTING.variations, *best.shape)))
        angles = torch.cat([best, varied.flatten(0, 1).clamp(low, high)])

    votes, ends = poll.count(torch.cat([fit.angles[:, limb.joints[:2]], angles]))
    least, chosen = VOTING.least_share * float(votes[0]), [0]
    for _ in range(VOTING.proposals):
        votes = votes * ((ends - ends[chosen[-1]]).norm(dim=-1).amax(1) > VOTING.distinct_m)
        if votes.max() <= least:
            break
        chosen.append(int(votes.argmax()))
    proposals = fit[[0] * (len(chosen) - 1)]
    proposals.angles[:, limb.joints[:2]] = angles[[row - 1 for row in chosen[1:]]]
    proposals.angles[:, limb.joints[2:]] = 0
    return proposals
