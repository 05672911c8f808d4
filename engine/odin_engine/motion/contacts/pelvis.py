"""Moving the body, as smoothly as it can be, so that every limb reaches its goal without snapping straight.

The unknowns are a shift and a small turn of the pelvis in each frame. All frames are solved at once, by
Gauss-Newton on a banded system. Every residual is in metres.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.sparse.linalg import splu

from odin_engine.geometry.vectors import lengths, unit
from odin_engine.motion.contacts.goals import Goal
from odin_engine.motion.contacts.reach import bend_at, span_at
from odin_engine.motion.contacts.signals import Mask, Signal, differences
from odin_engine.motion.kinematics import Posed, Vectors, to_matrices, to_rotvecs
from odin_engine.motion.motion import Motion

MOST_STEPS, SETTLED_M = 30, 2e-4
"""Half of CMU's clips settle to this in 7 steps, and the slowest of 37 in 15."""
SMOOTH_S = 0.08
"""The body follows its contacts over this time, against a step's half second."""
FOLLOW = np.array([0.3, 0.3, 1.0])
"""How firmly a hip or a shoulder goes with its goal. Along the floor, the limb takes up most."""
FIRM = 40.0
"""For a limb's reach and a kneeling thigh's length, so that centimetres of pull leave a tenth of a mm."""
STAY = np.array([0.1, 0.1, 0.002])
"""With no contact the body goes back to its path, but keeps its height, and so a jump its arc."""
TRUNK_M, TILT_WHEN_LEANING = 2.0, 0.05
"""A turn costs as a shift at this distance would, and this share of that on hands or knees."""
STRAIGHTEST, KEPT_BEND, BENT = np.radians(9), 0.6, np.radians(30)
"""Near straight, a millimetre turns a knee by degrees. So a limb keeps a share of its bend, within these."""
KNEE_SMOOTH_M, KNEE_SMOOTH_S = 0.2, 0.05
"""To weigh changes of a limb's bend: a knee's travel for a radian, and the time that counts as a pop."""

Term = tuple[sparse.spmatrix, Float[np.ndarray, " rows"]]
"""A Jacobian and its residuals."""


def carry_body(motion: Motion, posed: Posed, goals: list[Goal], rate: float) -> Motion:
    leaning = np.any([goal.contacts.kneeling if goal.limb.is_leg else goal.is_held for goal in goals], axis=0)
    prior = _smoothness(leaning, rate)

    def linearised(moves: Signal) -> Term:
        terms = [(prior, prior @ moves.ravel())]
        for goal in goals:
            terms += _terms(goal, posed, moves, rate) if goal.is_held.any() else ()
        return sparse.vstack([term[0] for term in terms]), np.hstack([term[1] for term in terms])

    moves = _descend(linearised, np.zeros((len(leaning), 6)))
    poses = motion.poses.copy()
    poses[:, 0] = to_rotvecs(to_matrices(moves[:, 3:]) @ posed.turns["pelvis"])
    return replace(motion, poses=poses, pelvis_m=motion.pelvis_m + moves[:, :3])


def _descend(linearised: Callable[[Signal], Term], moves: Signal) -> Signal:
    """A step is halved until it gains, or limbs would pass in and out of full reach for ever."""
    jacobian, residuals = linearised(moves)
    for _ in range(MOST_STEPS):
        solver = splu((jacobian.T @ jacobian).tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0)
        step, cost = solver.solve(jacobian.T @ residuals).reshape(moves.shape), residuals @ residuals
        while np.abs(step).max() > SETTLED_M:
            jacobian, residuals = linearised(moves - step)
            if residuals @ residuals < cost:
                break
            step /= 2
        else:
            break
        moves = moves - step
    return moves


def _smoothness(leaning: Mask, rate: float) -> sparse.spmatrix:
    tilt = TRUNK_M * np.where(leaning, TILT_WHEN_LEANING, 1)
    stay = np.column_stack([np.tile(STAY, (len(leaning), 1)), tilt, tilt, np.full_like(tilt, TRUNK_M)])
    changes = [(SMOOTH_S * rate) ** order * differences(len(leaning), order) for order in (1, 2)]
    return sparse.vstack(
        [sparse.diags(stay.ravel()), *(sparse.kron(each, np.eye(6)) for each in changes)]
    ).tocsr()


def _terms(goal: Goal, posed: Posed, moves: Signal, rate: float) -> Iterator[Term]:
    start, middle, end = (posed.places_m[joint] for joint in goal.limb.joints)
    pelvis, held, kneeling = posed.places_m["pelvis"], goal.is_held, goal.contacts.kneeling
    arm = np.einsum("fab,fb->fa", to_matrices(moves[:, 3:]), start - pelvis)
    moved = pelvis + moves[:, :3] + arm

    def along(directions: Vectors, residuals: Signal, weights: Signal) -> Term:
        """A residual for each frame, which grows as the limb's first joint moves in that direction."""
        frames = np.flatnonzero(weights)
        rows = weights[frames, None] * np.hstack(
            [directions[frames], np.cross(arm[frames], directions[frames])]
        )
        layout = (6 * frames[:, None] + np.arange(6)).ravel(), 6 * np.cumsum(np.append(0, weights != 0))
        return sparse.csr_matrix((rows.ravel(), *layout), (len(arm), moves.size)), weights * residuals

    wanted = start + np.where(kneeling[:, None], goal.knee_m - middle, goal.end_m - end)
    for axis, weight in zip(np.eye(3), FOLLOW, strict=True):
        yield along(np.tile(axis, (len(arm), 1)), (moved - wanted) @ axis, weight * held)

    upper, lower = float(lengths(middle[0] - start[0])), float(lengths(end[0] - middle[0]))
    if kneeling.any():
        yield along(unit(moved - goal.knee_m), lengths(moved - goal.knee_m) - upper, FIRM * kneeling)

    outward, span = unit(moved - goal.end_m), lengths(moved - goal.end_m)
    captured = bend_at(lengths(end - start), upper, lower)
    reach = span_at(np.minimum(np.hypot(STRAIGHTEST, KEPT_BEND * captured), BENT), upper, lower)
    yield along(outward, span - reach, FIRM * (held & (span > reach)))

    # Beyond the reach the bend goes on in a straight line, since the arc cosine ends there.
    bend = bend_at(np.minimum(span, reach), upper, lower)
    slope = -np.minimum(span, reach) / (upper * lower * np.sin(np.minimum(bend, np.pi / 2)))
    change = bend + slope * (span - reach).clip(min=0) - np.hypot(captured, STRAIGHTEST)
    jacobian, residuals = along(slope[:, None] * outward, change, KNEE_SMOOTH_M * held)
    pops = (KNEE_SMOOTH_S * rate) ** 2 * differences(len(arm), 2)
    pops = pops[abs(pops) @ ~held == 0]
    yield pops @ jacobian, pops @ residuals
