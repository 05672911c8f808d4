"""Gauss-Newton on pose, shape, scale and place together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import limits
from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.jacobian import EVERY, Linearised, Unknowns

LIMIT_SLACK_RAD = 0.05
"""Angles are clamped this far past their limits, which leaves the limits' term room to push back."""


class NormalEquations:
    """`hessian @ step = negative_gradient`, for each fit. A residual is what a step should make up."""

    def __init__(self, fit: Fit, layout: Layout) -> None:
        self.layout = layout
        self.negative_gradient = fit.scale.new_zeros(len(fit), layout.size)
        self.hessian = fit.scale.new_zeros(len(fit), layout.size, layout.size)

    def add_rows(
        self,
        jacobian: Float[Tensor, "fits rows unknowns"],
        residuals: Float[Tensor, "fits rows"],
        weights: Float[Tensor, "fits rows"],
        unknowns: Unknowns = EVERY,
    ) -> None:
        """The Jacobian has a column for each of `unknowns`."""
        weighted = (jacobian * weights[..., None]).mT
        if isinstance(unknowns, slice):
            self.hessian[:, unknowns, unknowns].baddbmm_(weighted, jacobian)
            self.negative_gradient[:, unknowns, None].baddbmm_(weighted, residuals[..., None])
        else:
            self.hessian[:, unknowns[:, None], unknowns] += weighted @ jacobian
            self.negative_gradient[:, unknowns] += (weighted @ residuals[..., None])[..., 0]

    def add_diagonal(self, unknowns: slice, residuals: Tensor | None, weights: Tensor | float) -> None:
        """Rows that each depend on one unknown, with a derivative of 1. With no residuals they only damp."""
        self.hessian.diagonal(dim1=1, dim2=2)[:, unknowns].add_(weights)
        if residuals is not None:
            self.negative_gradient[:, unknowns].add_(weights * residuals)

    def solve(self, moving: Unknowns = EVERY) -> Float[Tensor, "fits unknowns"]:
        """No step for a fit whose system is degenerate."""
        hessian, wanted = self.hessian[:, moving][:, :, moving], self.negative_gradient[:, moving, None]
        # Not LU: MKL's gives nonsense on batches of large matrices once torch.set_num_threads was called.
        # Not cholesky_solve: on a GPU it hands batches to MAGMA, which cannot be captured in a graph.
        factor, failed = torch.linalg.cholesky_ex(hessian.double())
        halfway = torch.linalg.solve_triangular(factor, wanted.double(), upper=False)
        step = torch.linalg.solve_triangular(factor.mT, halfway, upper=True)[..., 0].float()
        step.masked_fill_(failed[:, None].bool(), 0)
        return (
            step
            if isinstance(moving, slice)
            else torch.zeros_like(self.negative_gradient).index_copy_(1, moving, step)
        )


class Term(Protocol):
    """A sum of weighted squares, in units of its own variance."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None: ...


@cache
def _slack_limits(names: tuple[str, ...], device: torch.device) -> tuple[Tensor, Tensor]:
    low, high = limits(names, device)
    return low - LIMIT_SLACK_RAD, high + LIMIT_SLACK_RAD


def take_step(at: Linearised, terms: Sequence[Term], stride: float = 1.0) -> Fit:
    """No shape depends on a value and nothing is read from the device, so a GPU can replay it as a graph."""
    equations = NormalEquations(at.fit, Layout.of(at.body))
    for term in terms:
        term.add_to(equations, at)
    step = equations.solve(at.unknowns)
    fit = at.fit.stepped(step if stride == 1 else stride * step, equations.layout)
    return replace(fit, angles=fit.angles.clamp(*_slack_limits(at.body.joint_names, step.device)))


def solve(
    fit: Fit,
    body: BodyModel,
    terms: Sequence[Term],
    steps: int,
    moving_joints: tuple[int, ...] | None = None,
    stride: float = 1.0,
) -> Fit:
    """`body` decides how many betas are solved for. With `moving_joints`, only their angles are."""
    for step in range(steps):
        at = Linearised(fit, body, step / max(1, steps - 1), moving_joints)
        fit = take_step(at, terms, stride if step < steps - 1 else 1.0)
    return fit
