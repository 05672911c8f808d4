"""How still and how near the floor planted feet are, with and without contact locking.

    python benchmarks/contacts.py ../shared/bvh/*.bvh

The built-in body plays each clip with its legs 20% shorter and longer, in proportion to its trunk, than the
source's. The source alone says when a foot is planted: its ankle or its toe joint moves under 15 cm a second,
within 5 cm of the lowest that the two feet's come in that second. The skinned mesh is what is measured:
the mean speed of what touches the floor, which includes a dancer's swivel, and of its stillest point, which
does not. The other figures are the worst frame's.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from scipy.ndimage import binary_opening, minimum_filter1d

from odin_engine.body.asset import load_body
from odin_engine.geometry.vectors import lengths, unit
from odin_engine.motion.actor import Actor
from odin_engine.motion.bvh import read_bvh
from odin_engine.motion.contacts.lock import lock_contacts
from odin_engine.motion.files import read_motion
from odin_engine.motion.kinematics import to_matrices
from odin_engine.motion.matching import SIDES, match_bones
from odin_engine.motion.reference import up_axis


def with_legs(body, factor):
    """Stretched between the hips and the ankles."""
    hip, ankle = (body.joint_template[body.joint_names.index(name), 1] for name in ("left_hip", "left_ankle"))

    def stretched(points):
        return points - (factor - 1) * (hip - points[:, 1:2].clamp(ankle, hip)) * torch.eye(3)[1]

    return replace(body, template=stretched(body.template), joint_template=stretched(body.joint_template))


def leg_per_trunk(at):
    hips, shoulders = ((at(f"left_{joint}") + at(f"right_{joint}")) / 2 for joint in ("hip", "shoulder"))
    leg = lengths(at("left_knee") - at("left_hip")) + lengths(at("left_ankle") - at("left_knee"))
    return leg / lengths(shoulders - hips), leg


def source_facts(path, frames, rate):
    """The source's proportions, and (frames - 1, sides): whether a foot is planted until the next frame."""
    take = read_bvh(path)
    bones = match_bones(take)
    proportion, leg = leg_per_trunk(lambda name: take.places[0, bones[name]])
    times = (np.arange(frames) * take.rate / rate).clip(max=len(take.places) - 1)
    sampled = make_interp_spline(np.arange(len(take.places)), take.places, k=1)(times)
    planted = np.zeros((frames - 1, 2), bool)
    for joint in ("ankle", "foot"):
        names = [f"{side}_{joint}" for side in SIDES]
        if all(name in bones for name in names):
            places = sampled[:, [bones[name] for name in names]] * 0.85 / leg
            heights = places[..., "XYZ".index(up_axis(take, bones))]
            is_low = heights < minimum_filter1d(heights.min(axis=1), round(rate))[:, None] + 0.05
            planted |= is_low[1:] & (lengths(np.diff(places, axis=0)) * rate < 0.15)
    return proportion, binary_opening(planted, np.ones((2, 1)))


def played(body, motion):
    rotations = torch.tensor(to_matrices(motion.poses), dtype=torch.float32)
    posed = body.posed(rotations, torch.zeros(body.shape_directions.shape[2]))
    shift = motion.pelvis_m[:, None] - posed.joints[:, :1].numpy()
    return posed.vertices.numpy() + shift, posed.joints.numpy() + shift


def measure(body, motion, planted, rate):
    """Slides in cm/s and gaps in cm of planted soles, the deepest sole, and a knee's worst jerk."""
    feet = [
        np.flatnonzero(
            sum(body.weights[:, body.joint_names.index(f"{side}_{j}")] for j in ("ankle", "foot")) > 0.5
        )
        for side in SIDES
    ]
    vertices, joints = played(body.subset(torch.tensor(np.hstack(feet))), motion)
    slips, slides, gaps, jerks = [], [], [], []
    for side, foot, is_planted in zip(
        SIDES, np.split(vertices, [len(feet[0])], axis=1), planted.T, strict=True
    ):
        heights = (foot[1:, :, 2] + foot[:-1, :, 2]) / 2
        sole = heights < heights.min(axis=1, keepdims=True) + 0.003
        speeds = lengths(np.diff(foot[..., :2], axis=0)) * rate
        slips += list(100 * np.where(sole, speeds, np.inf).min(axis=1)[is_planted])
        slides += list(100 * ((speeds * sole).sum(axis=1) / sole.sum(axis=1))[is_planted])
        gaps += list(100 * np.abs(heights.min(axis=1))[is_planted])
        leg = joints[:, [body.joint_names.index(f"{side}_{joint}") for joint in ("hip", "knee", "ankle")]]
        thigh, shin = unit(np.diff(leg, axis=1)).swapaxes(0, 1)
        jerks += list(np.abs(np.diff(np.degrees(np.arccos((thigh * shin).sum(axis=1).clip(-1, 1))), 2)))
    return np.mean(slips), np.mean(slides), max(gaps), -100 * vertices[..., 2].min(), max(jerks)


def compare(path, legs, rate):
    """The figures as retargeted, those once locked, and the CPU seconds that locking took."""
    body = load_body(hands=True)
    proportion, planted = source_facts(path, len(read_motion(path, Actor.of(body)).at_rate(rate).poses), rate)
    body = with_legs(body, legs * proportion / leg_per_trunk(Actor.of(body).__getitem__)[0])
    actor = Actor.of(body)
    loose = read_motion(path, actor).on_joints(actor.names).at_rate(rate)
    start = time.process_time()
    locked = lock_contacts(loose, actor, rate)
    spent = time.process_time() - start
    return measure(body, loose, planted, rate), measure(body, locked, planted, rate), spent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--rate", type=float, default=24, help="frames a second")
    options = parser.parse_args()
    print("| Clip | Legs | Stillest point (cm/s) | Whole sole | Off the floor (cm) | Under it ", end="")
    print("| Knee's jerk (degrees per frame²) | CPU (s) |\n" + "| --- " * 8 + "|")
    for path in options.clips:
        for legs in (0.8, 1.2):
            loose, locked, spent = compare(path, legs, options.rate)
            figures = " | ".join(f"{old:.1f} → {new:.1f}" for old, new in zip(loose, locked, strict=True))
            print(f"| `{path.stem}` | {legs - 1:+.0%} | {figures} | {spent:.2f} |")


if __name__ == "__main__":
    main()
