"""From a fit of SMPL's 24 joints to one of SMPL-H's 52."""

from dataclasses import dataclass, replace
from functools import cache

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.angles import mirrored
from odin_engine.body.model import BodyModel, PosedBody
from odin_engine.body.postures import RELAXED_CURL, hand, on_both_sides
from odin_engine.body.skeleton import BODY_JOINTS
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, scan_to_skin, skin_to_scan
from odin_engine.fitting.pins import Pins
from odin_engine.fitting.pockets import pocketed
from odin_engine.fitting.prior import GaussianPrior, load_prior
from odin_engine.fitting.probes import Probes
from odin_engine.fitting.rows import as_index
from odin_engine.fitting.stage import Priors, Stage, fit_stage
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.rotations import rotate, to_matrix

GATHERING_RAD = {"index1": 0.15, "ring1": -0.13, "pinky1": -0.28}
"""About Y, on the left. The fingers are splayed at rest, and people hold them side by side."""
SIDES = ("left", "right")


@dataclass(frozen=True)
class HandConfig:
    spacing_m: float = 0.011
    """Of the probes: under a finger's width."""
    least_weight: float = 0.2
    """The skin weight from which a vertex counts as the hand's."""
    starting_curls: tuple[float, ...] = (0.0, 0.3, 0.6, 0.95)
    """From flat to a fist. A finger that starts on its neighbour's surface stays there, so all are tried."""
    around_knuckle_m: float = 0.15
    """Reaches the fingertips and the wrist."""
    margin_m: float = 0.003
    """A point must be this much nearer the hand than the rest: the hip that a hand rests on is the hip's."""
    fewest_points: int = 80
    """About five for each bone."""
    most_points: int = 900
    """A few for each probe."""
    noisiest_m: float = 0.006
    """Noise of more than a finger's radius hides the fingers."""
    rough: Stage = Stage(steps=3, reach_m=(0.03, 0.014), surface_weight=3e6, stride=1.3)
    """Of every start, from a bone's length down to a finger's width,"""
    rough_spacing_m: float = 0.016
    rough_points: int = 300
    close: Stage = Stage(steps=3, reach_m=(0.012, 0.008), surface_weight=3e6, stride=1.3)
    """and of the best, down to a finger's radius."""
    score_reach_m: float = 0.01
    explained_share: float = 0.7
    """Of a hand's score. The rest is how much of it is covered, since a scan often lacks one side."""
    least_score: float = 0.38
    """Under this the scan shows no hand, and the fingers stay relaxed. A jacket's flap has scored 0.33."""
    turned_roll_rad: float = 2.0
    """As far as the elbow and the wrist twist together."""
    turning_margin: float = 0.04
    """By which the turned hand must score better, since the network's way is the likelier."""


HANDS = HandConfig()


def _hand_joints(body: BodyModel, side: str) -> list[int]:
    """The wrist, then the fingers."""
    return [
        j for j, name in enumerate(body.joint_names) if side in name and (j >= BODY_JOINTS or "wrist" in name)
    ]


def hand_weights(body: BodyModel, side: str) -> Float[Tensor, " verts"]:
    return body.weights[:, _hand_joints(body, side)].sum(1)


@cache
def hand_probes(body: BodyModel, side: str, spacing_m: float = HANDS.spacing_m) -> Probes:
    return Probes.on(body, spacing_m, among=hand_weights(body, side) > HANDS.least_weight)


def _gathering(body: BodyModel) -> Float[Tensor, "joints 3"]:
    left = torch.tensor(
        [(0, GATHERING_RAD.get(name.removeprefix("left_"), 0.0), 0) for name in body.joint_names]
    )
    return (left + mirrored(left, body.joint_names)).to(body.template.device)


@cache
def _postures(body: BodyModel, curls: tuple[float, ...]) -> Float[Tensor, "curls joints 3"]:
    """A flat hand stays splayed, as people hold it for a scanner."""
    curled = (on_both_sides(hand(curl), body.joint_names).to(body.template.device) for curl in curls)
    return torch.stack(
        [angles + (curl > 0) * _gathering(body) for angles, curl in zip(curled, curls, strict=True)]
    )


@cache
def _gathered_prior(body: BodyModel) -> GaussianPrior:
    """Each hand is likeliest gathered, and splayed at one standard deviation."""
    prior, gathering = load_prior(body.joint_names, body.template.device), _gathering(body)
    on_left = gathering.new_tensor([["left" in name] for name in body.joint_names])
    splays = torch.stack([gathering * on_left, gathering * (1 - on_left)])[:, 1:].flatten(1)
    return GaussianPrior(
        prior.mean + splays.sum(0), (prior.precision.inverse() + splays.T @ splays).inverse()
    )


def _curled_copies(fit: Fit, body: BodyModel, fingers: list[int]) -> Fit:
    copies = Fit.stack([fit] * len(HANDS.starting_curls))
    copies.angles[:, as_index(fingers)] = _postures(body, HANDS.starting_curls)[:, as_index(fingers)]
    return copies


def _turned_over(fit: Fit, body: BodyModel, side: str) -> Fit:
    """With the hand pointing as it did, and the forearm rolled as far as it goes the other way."""
    angles = fit.angles.clone()
    elbow, wrist = (body.joint_names.index(f"{side}_{name}") for name in ("elbow", "wrist"))
    twist = torch.where(angles[:, elbow, 0] + angles[:, wrist, 0] > 0, -0.5, 0.5) * HANDS.turned_roll_rad
    # Twisting the forearm carries the wrist's swing round with it, so that is turned back.
    back = torch.nn.functional.pad((angles[:, elbow, 0] - twist)[:, None], (0, 2))
    angles[:, wrist] = rotate(to_matrix(back), angles[:, wrist])
    angles[:, elbow, 0] = angles[:, wrist, 0] = twist
    return replace(fit, angles=angles)


def _points_of_hand(
    target: Target, hands: PosedBody, knuckle: int, others: Float[Tensor, "verts 3"]
) -> Target:
    """Those nearer to any of the `hands` than to the `others` of the body's vertices."""
    around = (target.points[0] - hands.joints[0, knuckle]).norm(dim=1) < HANDS.around_knuckle_m
    near = target.subset(around.nonzero()[:, 0])
    to_hand, to_rest = (
        Neighbours(vertices).query(near.points[0])[0] for vertices in (hands.vertices.flatten(0, 1), others)
    )
    return near.subset((to_hand < to_rest - HANDS.margin_m).nonzero()[: HANDS.most_points, 0])


def _score_hands(fits: Fit, probes: Probes, target: Target) -> Float[Tensor, " fits"]:
    vertices, normals = probes.posed(fits)
    explained, covered = (
        pairing(target, vertices, normals).weights(HANDS.score_reach_m, probes.spacing_m).mean(1)
        for pairing in (scan_to_skin, skin_to_scan)
    )
    return HANDS.explained_share * explained + (1 - HANDS.explained_share) * covered


@cache
def _apart_from_hand(body: BodyModel, side: str) -> Int[Tensor, " verts"]:
    return body.exposed[hand_weights(body, side)[body.exposed] < HANDS.least_weight]


def _fit_hand(
    fit: Fit, body: BodyModel, side: str, skin: Float[Tensor, "verts 3"], target: Target, pins: Pins | None
) -> Fit:
    joints, probes = _hand_joints(body, side), hand_probes(body, side)
    curled = _curled_copies(fit, body, joints[1:])
    starts = Fit.stack([curled, _turned_over(curled[::2], body, side)])
    knuckle = body.joint_names.index(f"{side}_middle1")
    near = _points_of_hand(target, starts.posed(probes.body), knuckle, skin[_apart_from_hand(body, side)])
    if near.points.shape[1] < HANDS.fewest_points:
        return fit
    priors = Priors(_gathered_prior(body), pins=pins)

    def fitted(fits: Fit, stage: Stage, probes: Probes, target: Target) -> tuple[Fit, Tensor]:
        fits = fit_stage(fits, replace(stage, moving_joints=tuple(joints)), probes, target, None, priors)
        return fits, _score_hands(fits, probes, target)

    few = hand_probes(body, side, HANDS.rough_spacing_m)
    fits, scores = fitted(starts, HANDS.rough, few, near.leading(HANDS.rough_points))
    best = torch.stack([scores[: len(curled)].argmax(), len(curled) + scores[len(curled) :].argmax()])
    fits, scores = fitted(fits[best], HANDS.close, probes, near)
    score, turned_score = scores.tolist()
    if turned_score > score + HANDS.turning_margin:
        fits, score = fits[1:], turned_score
    if score > HANDS.least_score:
        return fits[:1]
    return fit if pins else pocketed(fit, probes, joints[0], target)


def relaxed_fingers(fit: Fit, body: BodyModel) -> Fit:
    fingers = _postures(body, (RELAXED_CURL,))[:, BODY_JOINTS:]
    return replace(fit, angles=torch.cat([fit.angles[:, :BODY_JOINTS], fingers.expand(len(fit), -1, -1)], 1))


def fit_fingers(fit: Fit, body: BodyModel, target: Target, noise_m: float, pins: Pins | None = None) -> Fit:
    """One fit with its fingers fitted where the scan shows them, and relaxed where it does not."""
    fit = relaxed_fingers(fit, body)
    if noise_m < HANDS.noisiest_m:
        skin = fit.posed(body).vertices[0]
        for side in SIDES:
            fit = _fit_hand(fit, body, side, skin, target, pins)
    return fit
