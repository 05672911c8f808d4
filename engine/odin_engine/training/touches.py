"""Hands laid on the person's own body. Angles drawn at random almost never put them there."""

from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.body.angles import limits, to_angles, to_rotations
from odin_engine.body.asset import load_body
from odin_engine.body.collision import fill_with_balls
from odin_engine.body.model import BodyModel, chain
from odin_engine.body.skeleton import BODY_JOINTS, SMPLH_NAMES, SMPLH_PARENTS
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.rotations import frame_from, rotate, shortest_turn, to_matrix
from odin_engine.training.dice import ARM, Dice, Poses

_NAMES = SMPLH_NAMES[:BODY_JOINTS]
# Where the left palm goes: how often, a joint, the way from it in the zero pose, and the spread in metres.
_SPOTS = {
    "far ribs": (3, "spine2", (-0.14, 0.03, 0.05), 0.04),
    "chest and belly": (1.5, "spine2", (-0.02, 0.02, 0.15), 0.08),
    "far shoulder": (1.5, "right_shoulder", (0.02, 0.05, 0.03), 0.03),
    "far arm": (2, "right_elbow", (0.09, 0.04, 0.02), 0.04),
    "face": (1.5, "head", (0.02, 0, 0.1), 0.04),
    "far cheek and neck": (1, "head", (-0.07, -0.03, 0.02), 0.03),
    "hair": (0.7, "head", (0.06, 0.09, -0.02), 0.04),
    "hip": (1.5, "spine1", (0.16, -0.04, 0), 0.03),
    "pocket": (3, "left_hip", (0.07, -0.05, 0.06), 0.025),
    "lap": (1.5, "left_hip", (-0.06, -0.15, 0.1), 0.07),
    "knee": (1.5, "left_knee", (0, 0.06, 0.07), 0.06),
    "far knee": (0.7, "right_knee", (0, 0.06, 0.07), 0.06),
    "shin": (0.7, "left_ankle", (0.04, 0.12, 0.02), 0.07),
}
_PALM_M, _HALF_HAND_M = 0.07, 0.02
"""From the wrist to the middle of the palm, and from the skin that is touched to the hand's bones."""
_SWIVELS = 8
"""Places tried for each elbow, around the line from shoulder to wrist."""
_OVERLAP_RAD_PER_M = 20
"""Sinking 5 cm into the body is as bad as passing a joint's limit by a radian."""


@cache
def _skin() -> tuple[BodyModel, Float[Tensor, "verts 3"]]:
    """A thinned copy of the skin that shows, and its normals."""
    body = load_body(hands=True)
    kept = (body.areas > 0).nonzero()[::5, 0]
    return body.subset(kept), vertex_normals(body.template, body.faces)[kept]


def _spots(turns: Tensor, joints: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """A place on each posed body for the left palm, and the skin's normal there."""
    (skin, normals), (often, names, ways, spreads) = _skin(), zip(*_SPOTS.values(), strict=True)
    chosen = dice.among(torch.tensor(often))
    wanted = skin.joint_template[[*map(_NAMES.index, names)]] + torch.tensor(ways)
    wanted = wanted[chosen] + torch.tensor(spreads)[chosen, None] * dice.normal(3)
    vertices = torch.cdist(wanted, skin.template).argmin(1)
    weights = skin.weights[vertices, :BODY_JOINTS, None]
    from_joints = skin.template[vertices, None] - skin.joint_template[:BODY_JOINTS]
    places = (weights * (joints + rotate(turns, from_joints))).sum(1)
    return places, normalize((weights * rotate(turns, normals[vertices, None])).sum(1), dim=1)


def left_hand_touching(angles: Poses, dice: Dice) -> Poses:
    """The left arm bent so that its palm lies on the body, or points there if it is out of reach."""
    body = load_body(hands=True)
    rest, parents = body.joint_template[:BODY_JOINTS], SMPLH_PARENTS[:BODY_JOINTS]
    arm = collar, shoulder, elbow, wrist = [_NAMES.index(f"left_{kind}") for kind in ARM]
    rotations = to_rotations(angles[:, :BODY_JOINTS], _NAMES)
    turns, joints = chain(rotations, rest, parents)
    spot, normal = (rows[:, None] for rows in _spots(turns, joints, dice))

    # The further across the body the hand goes, the more the shoulder comes forward.
    across = -((spot[:, 0] - joints[:, shoulder]) * turns[:, parents[collar], :, 0]).sum(1).clamp_max(0)
    shrug = 0.07 * dice.normal(3) - (1.6 * across * dice.uniform())[:, None] * torch.eye(3)[1]
    rotations[:, collar] = to_matrix(shrug)
    turns, joints = chain(rotations, rest, parents)

    start, bones = joints[:, None, shoulder], rest[[elbow, wrist]] - rest[[shoulder, elbow]]
    (upper_m, lower_m), outward = bones.norm(dim=1), dice.normal(_SWIVELS, 3)
    end = palm = (spot + _HALF_HAND_M * normal).expand_as(outward)
    # The wrist's place depends on the way the forearm comes, and that on the wrist's place.
    for _ in range(3):
        line, span = normalize(end - start, dim=-1), (end - start).norm(dim=-1, keepdim=True)
        cosine = ((upper_m**2 + span**2 - lower_m**2) / (2 * upper_m * span)).clamp(-0.99, 0.99)
        upper = cosine * line + (1 - cosine**2).sqrt() * frame_from(line, outward)[..., 2]
        lower = normalize(end - start - upper_m * upper, dim=-1)
        fingers = normalize(lower - 0.8 * (lower * normal).sum(-1, keepdim=True) * normal, dim=-1)
        end = palm - _PALM_M * fingers

    upper_turn, lower_turn = frame_from(upper, lower), frame_from(lower, -upper)
    straightened = to_matrix(shortest_turn(bones, torch.eye(3)[0]))
    upper_turn, lower_turn = upper_turn @ straightened[0], lower_turn @ straightened[1]
    hand_turn = frame_from(fingers, torch.linalg.cross(fingers, normal.expand_as(fingers)))
    tried = rotations[:, None].repeat(1, _SWIVELS, 1, 1, 1)
    tried[:, :, shoulder] = turns[:, None, collar].mT @ upper_turn
    tried[:, :, elbow], tried[:, :, wrist] = upper_turn.mT @ lower_turn, lower_turn.mT @ hand_turn
    found = to_angles(tried[:, :, arm], tuple(_NAMES[joint] for joint in arm))
    # The forearm takes half of the hand's twist.
    found[..., 2:, 0] = found[..., 2:, 0].mean(-1, keepdim=True)

    allowed, balls = found.clamp(*limits(_NAMES, angles.device)[:, arm]), fill_with_balls(body)
    overlaps = balls.overlaps_m(balls.centres(*chain(tried, rest, parents))).flatten(2).amax(2)
    # An elbow is seldom held up for nothing.
    raised = (upper * turns[:, None, parents[collar], :, 1]).sum(-1)
    strain = (found - allowed).abs().sum((2, 3)) + _OVERLAP_RAD_PER_M * overlaps + 0.5 * raised
    touching = angles.clone()
    touching[:, arm] = allowed[torch.arange(len(angles)), strain.argmin(1)]
    return touching
