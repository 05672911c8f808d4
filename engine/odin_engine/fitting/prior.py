"""Which poses are likely: a Gaussian over joint angles, which `odin train prior` estimates."""

from dataclasses import dataclass
from functools import cache
from typing import Protocol

import torch
from jaxtyping import Float
from safetensors.torch import load_file
from torch import Tensor

from odin_engine.body.asset import ASSETS
from odin_engine.body.skeleton import SMPL_IN_SMPLH, SMPL_NAMES, SMPLH_NAMES

PRIOR_FILE = ASSETS / "pose_prior.safetensors"
LEAST_SPREAD_RAD = 0.02
"""Radians added to every angle's spread, since some joints never move in the clips."""


class PosePrior(Protocol):
    """Over the angles of every joint but the root, flattened."""

    def springs(self, angles: Float[Tensor, "fits joints 3"]) -> tuple[Tensor, Float[Tensor, "fits angles"]]:
        """The Hessian of the negative log density, and its downhill gradient."""

    def surprise(self, angles: Float[Tensor, "fits joints 3"]) -> Float[Tensor, " fits"]:
        """A mean squared distance from the likeliest pose: about 1 for a typical one."""


@dataclass(frozen=True)
class GaussianPrior:
    mean: Float[Tensor, " angles"]
    precision: Float[Tensor, "angles angles"]

    def springs(self, angles: Float[Tensor, "fits joints 3"]) -> tuple[Tensor, Float[Tensor, "fits angles"]]:
        return self.precision, (self.mean - angles[:, 1:].flatten(1)) @ self.precision

    def surprise(self, angles: Float[Tensor, "fits joints 3"]) -> Float[Tensor, " fits"]:
        away = angles[:, 1:].flatten(1) - self.mean
        return (away @ self.precision * away).mean(1)


@cache
def load_prior(names: tuple[str, ...], device: torch.device) -> GaussianPrior:
    stored = load_file(PRIOR_FILE, str(device))
    joints = SMPL_IN_SMPLH if names == SMPL_NAMES else range(len(SMPLH_NAMES))
    kept = [3 * joint + axis for joint in joints[1:] for axis in range(3)]
    covariance = stored["covariance"][kept][:, kept] + LEAST_SPREAD_RAD**2 * torch.eye(
        len(kept), device=device
    )
    return GaussianPrior(stored["mean"][kept], covariance.inverse())
