"""Where each hand, foot and knee must be while it is on the floor, whatever the body then does."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Int
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.geometry.vectors import lengths, unit
from odin_engine.motion.actor import Actor
from odin_engine.motion.contacts.detection import Contacts
from odin_engine.motion.contacts.limbs import BALL, Limb, fingers_of
from odin_engine.motion.contacts.signals import Mask, Signal, eased, lasting, runs, velocity
from odin_engine.motion.kinematics import (
    Matrices,
    Posed,
    Vectors,
    inverse,
    swing,
    to_matrices,
    to_rotvecs,
    turned,
)
from odin_engine.motion.motion import PARENT

DOWN, STANDING = np.array([0.0, 0, -1]), Z_UP_FROM["Y"].as_matrix()
PIVOT = np.radians(30)
"""A planted hand or foot that turns less than this wobbles, and one that turns more means to."""
SLOW_PITCH, SLOW_YAW, SHORTEST_HOLD_S = np.radians(30), np.radians(120), 0.1
"""Radians a second. A heel that lifts off, and a foot that pivots in a dance, turn twice as fast or more."""
SOLE_M = 0.004
"""Pads within this of the lowest are on the floor too: a sole is no flatter."""
FLAT_PITCH, LEVEL_PITCH, LEVEL_ROLL = np.radians([6, 12, 25])
"""A moving foot is flat within the first. A resting one is levelled within the others, as captures err."""
TOE_BEND, INSTEP_DOWN = np.radians([50, 120])
"""Toes bend so far before they lift too. Beyond the second pitch, they lie on their backs."""
PALM_DOWN = np.radians(100)
"""Captures that lack a wrist lean on fingers that point straight down, a right angle from flat."""


@dataclass(frozen=True)
class Goal:
    limb: Limb
    contacts: Contacts
    turns: Matrices
    """Of the wrist or the ankle, in every frame."""
    digits: dict[str, Vectors]
    """The poses of the toes or the fingers, in every frame."""
    end_m: Vectors
    """The wrist or the ankle, where `is_held`."""
    knee_m: Vectors
    """Where `contacts.kneeling`."""

    @property
    def is_held(self) -> Mask:
        return self.contacts.touching | self.contacts.kneeling


def goal_of(limb: Limb, contacts: Contacts, posed: Posed, actor: Actor, rate: float) -> Goal:
    _, middle, end = limb.joints
    turns, digits = (_steady_foot if limb.is_leg else _steady_hand)(limb, contacts, posed, actor, rate)
    if not (contacts.touching | contacts.kneeling).any():
        return Goal(limb, contacts, turns, digits, posed.places_m[end], posed.places_m[middle])
    pads = limb.pads(posed_about_end(limb, turns, digits, actor))
    end_m = _rolled(posed.places_m[end], pads, _pivots(limb, pads, posed, rate), contacts)
    goal = Goal(limb, contacts, turns, digits, end_m, posed.places_m[middle])
    return _kneeling(goal, posed, -pads[..., 2].min(axis=1), rate) if contacts.kneeling.any() else goal


def posed_about_end(limb: Limb, turns: Matrices, digits: dict[str, Vectors], actor: Actor) -> Posed:
    """The hand or the foot, from the wrist or the ankle, along the world's axes."""
    posed = Posed({limb.joints[2]: turns}, {limb.joints[2]: np.zeros((len(turns), 3))})
    for name, poses in digits.items():
        parent = PARENT[name]
        posed.turns[name] = posed.turns[parent] @ to_matrices(poses)
        posed.places_m[name] = posed.places_m[parent] + turned(
            posed.turns[parent], actor[name] - actor[parent]
        )
    return posed


def _pivots(limb: Limb, pads: Vectors, posed: Posed, rate: float) -> Int[np.ndarray, " steps"]:
    """The pad that stays until the next frame: the lowest, or the ball unless the heel is stiller."""
    heights = (pads[:-1, :, 2] + pads[1:, :, 2]) / 2
    lowest = heights.argmin(axis=1)
    if not limb.is_leg:
        return lowest
    heel, ball = (lengths(velocity(posed.places_m[joint], rate)[1:, :2]) for joint in limb.pads_m)
    on_ball = (heights[:, BALL] < heights.min(axis=1) + SOLE_M) & (ball < 2 * heel)
    return np.where(on_ball, BALL, lowest)


def _rolled(end_m: Vectors, pads: Vectors, pivots: Int[np.ndarray, " steps"], contacts: Contacts) -> Vectors:
    """Rolling without slipping."""
    frames = np.arange(len(pivots))
    sticks = contacts.planted[:-1] & contacts.planted[1:]
    steps = np.where(sticks[:, None], pads[frames, pivots] - pads[frames + 1, pivots], np.diff(end_m, axis=0))
    path, goal_m = np.vstack([np.zeros(3), steps.cumsum(axis=0)]), end_m.copy()
    for run in runs(contacts.touching):
        goal_m[run] = path[run] + (end_m[run] - path[run]).mean(axis=0)
        goal_m[run, 2] = -pads[run, :, 2].min(axis=1)
    return goal_m


def _kneeling(goal: Goal, posed: Posed, lowest_ankle_m: Signal, rate: float) -> Goal:
    """The knee is pinned, and a foot that is not planted goes with it."""
    knee, ankle = (posed.places_m[joint] for joint in goal.limb.joints[1:])
    kneeling, touching, knee_m = goal.contacts.kneeling, goal.contacts.touching, knee.copy()
    for run in runs(kneeling):
        knee_m[run] = (*knee[run, :2].mean(axis=0), goal.limb.knee_radius_m)
    carried = eased(knee_m - knee, kneeling, rate)
    ankle_m = ankle + carried + eased(goal.end_m - ankle - carried, touching, rate)
    ankle_m[:, 2] = np.maximum(ankle_m[:, 2], lowest_ankle_m)
    # The shin keeps its length: the knee gives way to a planted foot, and a free foot to the knee.
    shin = ankle_m - knee_m
    level = np.sqrt((lengths(ankle - knee) ** 2 - shin[:, 2] ** 2).clip(min=0))
    short = unit(shin * (1, 1, 0)) * (level - lengths(shin[:, :2]))[:, None]
    share = eased(np.ones(len(shin)), touching, rate).clip(0, 1)[:, None]
    return replace(goal, end_m=ankle_m + (1 - share) * short, knee_m=knee_m - share * short)


def _steady_foot(
    leg: Limb, contacts: Contacts, posed: Posed, actor: Actor, rate: float
) -> tuple[Matrices, dict[str, Vectors]]:
    """Level and unturning while it is planted, but for its roll onto the heel or the toes."""
    ankle, ball = leg.pads_m
    # Pitch comes last, and runs from -135 to 225 degrees, since a kneeling foot lies upside down.
    upright = posed.turns[ankle] @ STANDING.T
    yaw = np.unwrap(np.arctan2(upright[:, 1, 0], upright[:, 0, 0]))
    roll = -np.arcsin(upright[:, 2, 0].clip(-1, 1))
    pitch = np.arctan2(upright[:, 2, 1] - upright[:, 2, 2], upright[:, 2, 1] + upright[:, 2, 2]) + np.pi / 4

    def is_slow(angles: Signal, limit: float) -> Mask:
        return lasting(np.abs(velocity(angles, rate)) < limit, SHORTEST_HOLD_S * rate)

    planted, steady = contacts.planted, contacts.planted.copy()
    for run in runs(planted):
        steady[run] = np.ptp(yaw[run]) < PIVOT
    is_level = np.abs(pitch) < FLAT_PITCH
    yaw = _held(yaw, steady | (planted & is_slow(yaw, SLOW_YAW)), 0, rate)
    roll = _held(roll, contacts.touching, LEVEL_ROLL, rate)
    pitch = _held(pitch, contacts.touching & (is_level | is_slow(pitch, SLOW_PITCH)), LEVEL_PITCH, rate)
    # A high heel tips the foot forward, less so the more it points already.
    pitch = pitch + _heel_pitch(leg, actor) * np.interp(pitch, [0, np.pi / 2], [1, 0])
    turns = Rotation.from_euler("ZYX", np.column_stack([yaw, roll, pitch])).as_matrix() @ STANDING

    toes = to_rotvecs(inverse(posed.turns[ankle]) @ posed.turns[ball])
    bend = np.interp(pitch, [0, TOE_BEND, INSTEP_DOWN - PIVOT, INSTEP_DOWN], [0, TOE_BEND, TOE_BEND, 0])
    return turns, {ball: toes + eased(-bend[:, None] * leg.hinge - toes, contacts.touching, rate)}


def _heel_pitch(leg: Limb, actor: Actor) -> float:
    """The pitch at which the heel is down beside flat toes."""
    (ankle, heel_m), (ball, toes_m) = leg.pads_m.items()
    _, up, forward = (heel_m + actor[ankle] - actor[ball]).T
    pitches = np.linspace(-LEVEL_PITCH, TOE_BEND, 250)
    lowest = (np.outer(np.cos(pitches), up) - np.outer(np.sin(pitches), forward)).min(axis=1)
    return float(pitches[np.abs(lowest - toes_m[:, 1].min()).argmin()])


def _held(angles: Signal, still: Mask, level: float, rate: float) -> Signal:
    """Each still run keeps its mean angle, or zero if that is within `level`."""
    held, known = angles.copy(), still.copy()
    for run in runs(still):
        mean = angles[run].mean()
        held[run], known[run] = 0 if abs(mean) < level else mean, np.ptp(angles[run]) < PIVOT
    return angles + eased(held - angles, known, rate)


def _steady_hand(
    arm: Limb, contacts: Contacts, posed: Posed, actor: Actor, rate: float
) -> tuple[Matrices, dict[str, Vectors]]:
    """Unturning while it is planted, and open and flat unless it lies on its back."""
    wrist = arm.joints[2]
    opened = {name: _open_pose(name, actor) for name in fingers_of(wrist, actor.names)}
    turns, is_flat = posed.turns[wrist].copy(), np.zeros_like(contacts.planted)
    palm = _palm(arm, opened, actor) if contacts.planted.any() else DOWN
    for run in runs(contacts.planted):
        is_flat[run] = flat = unit((turns[run] @ palm).mean(axis=0)) @ DOWN > np.cos(PALM_DOWN)
        if flat:
            turns[run] = swing(turns[run] @ palm, DOWN) @ turns[run]
        mean = Rotation.from_matrix(turns[run]).mean().as_matrix()
        if np.median(lengths(to_rotvecs(mean.T @ turns[run]))) < PIVOT:
            turns[run] = mean
    change = eased(to_rotvecs(inverse(posed.turns[wrist]) @ turns), contacts.planted, rate)
    digits = {name: to_rotvecs(inverse(posed.turns[PARENT[name]]) @ posed.turns[name]) for name in opened}
    digits = {name: poses + eased(opened[name] - poses, is_flat, rate) for name, poses in digits.items()}
    return posed.turns[wrist] @ to_matrices(change), digits


def _open_pose(finger: str, actor: Actor) -> Vectors:
    """The zero pose, but for the thumb, which there hangs below the palm."""
    if not finger.endswith("thumb1"):
        return np.zeros(3)
    along = actor[finger.replace("1", "3")] - actor[finger]
    return to_rotvecs(swing(along, along * (1, 0, 1)))


def _palm(arm: Limb, opened: dict[str, Vectors], actor: Actor) -> Vectors:
    """The way that the open hand faces when it rests on a table, in the zero pose's axes."""
    digits = {name: pose[None] for name, pose in opened.items()}
    pads = arm.pads(posed_about_end(arm, np.eye(3)[None], digits, actor))[0]
    if len(pads) < 4:
        return STANDING.T @ DOWN
    # The face of the hull that a line from the middle leaves by, going down.
    faces = ConvexHull(pads, qhull_options="QJ").equations
    middle = (pads.min(axis=0) + pads.max(axis=0) + 2 * pads.mean(axis=0)) / 4
    return faces[(faces[:, 1] / (faces[:, :3] @ middle + faces[:, 3])).argmax(), :3]
