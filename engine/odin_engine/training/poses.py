"""Poses far wider than the clips: mixed, invented, within joint limits and not through themselves."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.body.angles import limits, mirrored, to_angles, to_rotations
from odin_engine.body.asset import load_body
from odin_engine.body.collision import fill_with_balls
from odin_engine.body.model import chain
from odin_engine.body.postures import ARMS, LEGS, hand, on_both_sides
from odin_engine.body.skeleton import BODY_JOINTS, SMPLH_NAMES, SMPLH_PARENTS
from odin_engine.geometry.rotations import to_matrix
from odin_engine.training.clips import Frames
from odin_engine.training.dice import ARM, HEAD, LEG, TRUNK, Dice, Poses, joints_of
from odin_engine.training.stances import stances
from odin_engine.training.touches import left_hand_touching

_NAMES = SMPLH_NAMES
_SQUEEZE_M, HARD_SQUEEZE_M = 0.025, 0.06
"""How far limbs may sink into each other: as flesh gives, and now and then as a game character's do."""
_STANCE_SHARE = 0.2
"""Of the poses. Scans are mostly of people who hold still, and clips of people who do not."""
_TOUCHING_SHARES = 0.12, 0.55
"""Of poses that rest their hands on themselves: among the rest, and among the stances."""


def _mixed_limbs(angles: Poses, clips: Poses, rarity: Tensor, dice: Dice) -> Poses:
    """Each limb may come from another frame, a named posture, or anywhere within its limits."""
    low, high = limits(_NAMES, angles.device)
    kinds: tuple[str, ...]
    for kinds, postures in ((LEG, LEGS), (ARM, ARMS)):
        named = dice.posture(list(postures.values())) + 0.13 * dice.normal(len(_NAMES), 3)
        angles = named.where(dice.chance(0.25) & joints_of(kinds), angles)
        for side in ("left", "right"):
            named = dice.posture(list(postures.values())) + 0.15 * dice.normal(len(_NAMES), 3)
            angles = named.where(dice.chance(0.07) & joints_of(kinds, side), angles)
    parts = [(kinds, side) for kinds in (LEG, ARM) for side in ("left", "right")] + [
        (TRUNK, ""),
        (HEAD, ""),
    ]
    for kinds, side in parts:
        anywhere = low.lerp(high, (dice.uniform(len(_NAMES), 3) + dice.uniform(len(_NAMES), 3)) / 2)
        angles = clips[dice.among(rarity)].where(dice.chance(0.12) & joints_of(kinds, side), angles)
        angles = anywhere.where(dice.chance(0.08 if kinds == LEG else 0.18) & joints_of(kinds, side), angles)
    return angles


def _with_living_arms(angles: Poses, dice: Dice) -> Poses:
    """Collars that follow the arm, and a forearm that shares the hand's twist. The arms point as before."""
    rotations = to_rotations(angles, _NAMES)
    for side, sign in (("left", 1), ("right", -1)):
        collar, shoulder, elbow, wrist = (_NAMES.index(f"{side}_{kind}") for kind in ARM)
        _, forward, lift = angles[:, shoulder].T
        follow = [0 * lift, 0.16 * forward, lift * torch.where(sign * lift > 0, 0.35, 0.14)]
        shrug = torch.stack(follow, 1) * 1.8 * dice.uniform(1) + dice.normal(3) * torch.tensor(
            [0.04, 0.1, 0.09]
        )
        turn = to_matrix(shrug)
        rotations[:, shoulder] = turn.mT @ rotations[:, collar] @ rotations[:, shoulder]
        rotations[:, collar] = turn
        whole_twist = angles[:, elbow, :1] + angles[:, wrist, :1]
        turn = to_matrix(
            (whole_twist * (0.15 + 0.5 * dice.uniform(1)) - angles[:, elbow, :1]) * torch.eye(3)[0]
        )
        rotations[:, elbow] = rotations[:, elbow] @ turn
        rotations[:, wrist] = turn.mT @ rotations[:, wrist]
    return to_angles(rotations, _NAMES)


def random_poses(frames: Frames, count: int, seed: int) -> Frames:
    """`count` poses of SMPL-H's 52 joints, as angles for `body.angles.to_rotations`."""
    dice = Dice(3 * count + 16, seed)
    clips = torch.nn.functional.pad(frames.angles, (0, 0, 0, len(_NAMES) - BODY_JOINTS))
    # Most frames are of walking, so the unusual ones are drawn more often.
    rarity = (frames.angles - frames.angles.mean(0)).flatten(1).norm(dim=1).clamp_max(4).square()
    chosen = dice.among(rarity)
    angles = _mixed_limbs(clips[chosen], clips, rarity, dice) + 0.06 * dice.normal(len(_NAMES), 3)

    still, (held, held_up) = dice.chance(_STANCE_SHARE), stances(angles, dice)
    angles, up = held.where(still, angles), held_up.where(still[:, 0], frames.up[chosen])

    # How people stand for a scanner, and how characters are modelled.
    posing = dice.chance(0.12)
    stance = dice.posture([LEGS["standing"], LEGS["standing"], LEGS["astride"]])
    stance += dice.posture([ARMS["T"], ARMS["A"], ARMS["at the sides"]])
    angles = (stance + 0.12 * dice.uniform(1, 1) * dice.normal(len(_NAMES), 3)).where(posing, angles)
    up = torch.eye(3)[1].where(posing[:, 0], up)
    up = normalize(dice.normal(3), dim=1).where((dice.chance(0.15) & ~still)[:, 0], up)

    fist = on_both_sides(hand(1.0), _NAMES)[BODY_JOINTS:].unflatten(0, (2, 5, 3))
    curl = (1.3 * dice.uniform(2, 1, 1, 1) ** 1.5 - 0.05).clamp(0, 1) + 0.08 * dice.normal(2, 5, 1, 1)
    angles[:, BODY_JOINTS:] += (curl * fist).flatten(1, 3)
    angles[:, 0] = 0
    angles = _with_living_arms(angles, dice).clamp(*limits(_NAMES, angles.device))
    touching = dice.uniform(1, 1) < torch.tensor(_TOUCHING_SHARES)[still.long()]
    for _ in ("left", "right"):
        rows = (touching & ~posing & dice.chance(0.75)).flatten()
        angles[rows] = left_hand_touching(angles[rows], dice.for_only(int(rows.sum())))
        angles, up = mirrored(angles, _NAMES), up * torch.tensor([-1, 1, 1])

    body = load_body(hands=True)
    balls = fill_with_balls(body)
    overlaps = balls.overlaps_m(
        balls.centres(*chain(to_rotations(angles, _NAMES), body.joint_template, SMPLH_PARENTS))
    )
    allowed = torch.where(dice.chance(0.3) | touching | still, HARD_SQUEEZE_M, _SQUEEZE_M)
    kept = (overlaps > allowed).flatten(1).any(1).argsort(stable=True)[:count]
    return Frames(angles[kept], up[kept])
