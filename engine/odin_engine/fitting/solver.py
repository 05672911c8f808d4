"""Gauss-Newton on pose, shape, scale and place together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import limits
from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.jacobian import Linearised

LIMIT_SLACK_RAD = 0.05
"""Angles are clamped this far past their limits, which leaves the limits' term room to push back."""


class NormalEquations:
    """`hessian @ step = negative_gradient`, for each fit. A residual is what a step should make up."""

    def __init__(self, fit: Fit, layout: Layout) -> None:
        self.layout = layout
        self.negative_gradient = fit.scale.new_zeros(len(fit), layout.size)
        self.hessian = torch.diag_embed(self.negative_gradient)

    def add_rows(
        self,
        jacobian: Float[Tensor, "fits rows unknowns"],
        residuals: Float[Tensor, "fits rows"],
        weights: Float[Tensor, "fits rows"],
    ) -> None:
        weighted = (jacobian * weights[..., None]).mT
        self.hessian.baddbmm_(weighted, jacobian)
        self.negative_gradient += (weighted @ residuals[..., None])[..., 0]

    def add_diagonal(self, unknowns: slice, residuals: Tensor | float, weights: Tensor | float) -> None:
        """Rows that each depend on one unknown, with a derivative of 1."""
        self.hessian.diagonal(dim1=1, dim2=2)[:, unknowns] += weights
        self.negative_gradient[:, unknowns] += weights * residuals

    def solve(self) -> Float[Tensor, "fits unknowns"]:
        """No step for a fit whose system is degenerate."""
        # Not LU: MKL's gives nonsense on batches of large matrices once torch.set_num_threads was called.
        factor, failed = torch.linalg.cholesky_ex(self.hessian.double())
        step = torch.cholesky_solve(self.negative_gradient.double()[..., None], factor)[..., 0].float()
        return step.where(failed[:, None] == 0, 0)


class Term(Protocol):
    """A sum of weighted squares, in units of its own variance."""

    def add_to(self, equations: NormalEquations, at: Linearised) -> None: ...


def solve(fit: Fit, body: BodyModel, terms: Sequence[Term], steps: int) -> Fit:
    """`body` decides how many betas are solved for, and is what `Linearised.posed` holds."""
    layout = Layout.of(body)
    low, high = limits(body.joint_names, fit.scale.device)
    for step in range(steps):
        at, equations = Linearised(fit, body, step / max(1, steps - 1)), NormalEquations(fit, layout)
        for term in terms:
            term.add_to(equations, at)
        fit = fit.stepped(equations.solve(), layout)
        fit = replace(fit, angles=fit.angles.clamp(low - LIMIT_SLACK_RAD, high + LIMIT_SLACK_RAD))
    return fit
