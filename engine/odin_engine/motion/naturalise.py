"""Pulling a pose toward the prior, while chosen joints stay where they are."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import limits, rotations_and_axes, to_angles, to_rotations
from odin_engine.body.asset import CPU
from odin_engine.body.model import ancestry, chain
from odin_engine.body.skeleton import BODY_JOINTS, SMPL_NAMES, SMPL_PARENTS
from odin_engine.fitting.prior import load_prior
from odin_engine.geometry.rotations import cross_matrix, to_rotvec
from odin_engine.motion.actor import Actor
from odin_engine.motion.motion import BODY_NAMES

PARENTS = SMPL_PARENTS[:BODY_JOINTS]
STEPS, SETTLING_STEPS, LONGEST_STEP = 24, 16, 0.25
"""Of Gauss-Newton. The longest, in radians, is as far as a turn stays nearly linear."""
STAY_ANGLE, STAY_PELVIS_M, LIMIT_ANGLE = 0.15**-2, 0.02**-2, 0.03**-2
"""Weights, as one over the square of the radians or metres that an edit is hardly seen to lose."""
PIN_M, PIN_ANGLE = 1e-5**-2, 1e-4**-2
"""Likewise, and as firm as single precision allows."""

State = Float[Tensor, " 66"]
"""The pelvis's shift, then the angles of every other joint. The pelvis never turns."""


class _Problem:
    def __init__(self, edited: Tensor, rest: Tensor, pins: list[int], strength: float) -> None:
        self.edited, self.rest, self.pins, self.strength = edited, rest, pins, strength
        self.held_turns, self.held_places = chain(edited, rest, PARENTS)
        self.start = torch.cat([torch.zeros(3), to_angles(edited, BODY_NAMES)[1:].flatten()])
        self.mean, self.precision = _body_prior()
        self.low, self.high = limits(BODY_NAMES, CPU).flatten(1)
        self.stay = torch.tensor([STAY_PELVIS_M] * 3 + [STAY_ANGLE] * (len(self.start) - 3))
        self.firmness = torch.tensor([PIN_M] * 3 + [PIN_ANGLE] * 3, dtype=torch.float64).repeat(len(pins))

    def rotations(self, state: State) -> Float[Tensor, "22 3 3"]:
        return torch.cat([self.edited[:1], to_rotations(state.view(-1, 3), BODY_NAMES)[1:]])

    def slips(self, state: State) -> tuple[Float[Tensor, " slips"], Float[Tensor, "slips 66"]]:
        """How far each pin has moved and turned, and the Jacobian of that."""
        rotations = self.rotations(state)
        turns, places = chain(rotations, self.rest, PARENTS)
        slips = torch.cat([places + state[:3] - self.held_places, to_rotvec(turns @ self.held_turns.mT)], 1)
        jacobian = _pin_jacobian(state.view(-1, 3), rotations, turns, places)
        return slips[self.pins].flatten().double(), jacobian[self.pins].flatten(0, 1).double()

    def pulls(self, state: State) -> list[tuple[State, Float[Tensor, "66 66"]]]:
        """Toward the edit, the prior and the limits: how far the state is from each, and the weight."""
        beyond = state - state.clamp(self.low, self.high)
        return [
            (state - self.start, self.stay.diag()),
            (state - self.mean, self.strength * self.precision),
            (beyond, (self.strength * LIMIT_ANGLE * (beyond != 0)).diag()),
        ]

    def cost(self, state: State) -> float:
        pulled = sum(float(away @ weight @ away) for away, weight in self.pulls(state))
        return pulled + float(self.slips(state)[0].square() @ self.firmness)

    def descend(self, state: State) -> State:
        """Gauss-Newton. The last steps serve the pins alone, which every pull leaves to second order."""
        for step in range(STEPS + SETTLING_STEPS):
            (slips, jacobian), pulls = self.slips(state), self.pulls(state)
            pinning = jacobian.T * self.firmness
            hessian = sum((weight for _, weight in pulls), pinning @ jacobian)
            gradient = sum((weight @ away / 2 for away, weight in pulls if step < STEPS), pinning @ slips)
            change = torch.linalg.solve(hessian, -gradient).float()
            state = state + change / (change.abs().max() / LONGEST_STEP).clamp_min(1)
        return state


def naturalised(
    rotations: Float[np.ndarray, "22 3 3"], actor: Actor, pinned: list[str], strength: float
) -> tuple[Float[np.ndarray, "22 3 3"], Float[np.ndarray, " 3"]]:
    """The new rotations, and how far the pelvis moves."""
    edited = torch.tensor(rotations, dtype=torch.float32)
    rest = torch.tensor(np.array([actor[name] for name in BODY_NAMES]), dtype=torch.float32)
    problem = _Problem(edited, rest, [BODY_NAMES.index(name) for name in pinned], strength)
    start, low, high = problem.start, problem.low, problem.high
    # An elbow that bends backward cannot pass through straight while its hand is pinned.
    reflected = (2 * start.clamp(low, high) - start).clamp(low, high)
    # The edit itself competes, so that a search that loses a pin is never the answer.
    best = min(start, problem.descend(start), problem.descend(reflected), key=problem.cost)
    return problem.rotations(best).numpy(), best[:3].numpy()


def _body_prior() -> tuple[Float[Tensor, " 66"], Float[Tensor, "66 66"]]:
    """The prior's marginal over the joints that every skeleton has. It says nothing of the pelvis."""
    prior, kept = load_prior(SMPL_NAMES, CPU), 3 * (BODY_JOINTS - 1)
    precision = prior.precision.inverse()[:kept, :kept].inverse()
    return torch.cat([torch.zeros(3), prior.mean[:kept]]), torch.block_diag(torch.zeros(3, 3), precision)


def _pin_jacobian(
    angles: Tensor, rotations: Tensor, turns: Tensor, places: Tensor
) -> Float[Tensor, "22 6 66"]:
    """How each joint moves and turns with the pelvis's shift and with every angle."""
    axes = turns[[0, *PARENTS[1:]]] @ rotations_and_axes(angles, BODY_NAMES)[1]
    turning = ancestry(PARENTS, CPU)[..., None, None] * axes
    moving = -cross_matrix(places[:, None] - places) @ turning
    moving[:, 0], turning[:, 0] = torch.eye(3), 0
    return torch.cat([moving, turning], 2).transpose(1, 2).flatten(2)
