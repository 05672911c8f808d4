"""VPoser v1 and v2, evaluated from their weights, as a pose prior."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import batch_norm, leaky_relu, linear, normalize, pad

from odin_engine.body.angles import to_rotations
from odin_engine.body.skeleton import BODY_JOINTS, SMPL_NAMES
from odin_engine.errors import OdinError
from odin_engine.fitting.prior import GaussianPrior
from odin_engine.geometry.rotations import to_rotvec
from odin_engine.linking.checkpoints import read_tensors
from odin_engine.linking.finding import Stamped, files_at

CHECKPOINT_NAME = re.compile(r".*\.(pt|ckpt)")
NAMES = SMPL_NAMES[1:BODY_JOINTS]
ANGLES = 3 * len(NAMES)
DECODER_SPREAD = 0.2
"""Radians by which a real pose differs from what its code decodes to."""
DIFFERENCE_STEP = 0.01
"""Radians. Far above single precision's rounding, and below a step of the fit."""

Rotations = Float[Tensor, "poses joints 3 3"]
Codes = Float[Tensor, "poses latent"]


@dataclass(frozen=True)
class _Architecture:
    """Each layer's name in the checkpoint. One that ends in + is followed by a leaky ReLU."""

    encoder: tuple[str, ...]
    decoder: tuple[str, ...]
    slope: float


_ARCHITECTURES = (
    _Architecture(
        tuple(f"bodyprior_enc_{layer}" for layer in ("bn1", "fc1+", "bn2", "fc2+", "mu")),
        tuple(f"bodyprior_dec_{layer}" for layer in ("fc1+", "fc2+", "out")),
        slope=0.2,
    ),
    _Architecture(
        tuple(f"encoder_net.{layer}" for layer in ("1", "2+", "4", "6", "7", "8.mu")),
        tuple(f"decoder_net.{layer}" for layer in ("0+", "3+", "5")),
        slope=0.01,
    ),
)


@dataclass(frozen=True)
class VPoser:
    architecture: _Architecture
    tensors: dict[str, Tensor]

    def run(self, layers: tuple[str, ...], values: Tensor) -> Tensor:
        for layer in layers:
            name = layer.removesuffix("+")
            weight, bias = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
            if weight.ndim == 1:
                mean, variance = (self.tensors[f"{name}.running_{moment}"] for moment in ("mean", "var"))
                values = batch_norm(values, mean, variance, weight, bias)
            else:
                values = linear(values, weight, bias)
            values = values if layer == name else leaky_relu(values, self.architecture.slope)
        return values

    def encode(self, rotations: Rotations) -> Codes:
        """The mean of the code, for the body's 21 joints below the root."""
        return self.run(self.architecture.encoder, to_rotvec(rotations).flatten(1))

    def decode(self, codes: Codes) -> Rotations:
        first, second = (
            self.run(self.architecture.decoder, codes).view(len(codes), len(NAMES), 3, 2).unbind(-1)
        )
        x = normalize(first, dim=-1)
        z = normalize(torch.linalg.cross(x, second), dim=-1)
        return torch.stack([x, torch.linalg.cross(z, x), z], -1)


@dataclass(frozen=True)
class VPoserPrior:
    """VPoser for the body. It knows no hands, so those keep the built-in prior."""

    vposer: VPoser
    built_in: GaussianPrior

    def residuals(self, angles: Float[Tensor, "poses angles"]) -> Float[Tensor, "poses residuals"]:
        """The code alone would leave half the angles free, so the decoder's miss counts too."""
        rotations = to_rotations(angles.unflatten(1, (-1, 3)), NAMES)
        codes = self.vposer.encode(rotations)
        # Matrices a small angle apart differ by that angle times the root of 2.
        missed = (rotations - self.vposer.decode(codes)).flatten(1) / (2**0.5 * DECODER_SPREAD)
        return torch.cat([codes, missed], 1)

    def springs(self, angles: Float[Tensor, "fits joints 3"]) -> tuple[Tensor, Float[Tensor, "fits angles"]]:
        flat = angles[:, 1:].flatten(1)
        # Differences over a real step, since the slope of a ReLU network at one point is rough.
        steps = DIFFERENCE_STEP * pad(torch.eye(ANGLES, device=flat.device), (0, 0, 1, 0))
        tried = self.residuals((flat[:, None, :ANGLES] + steps).flatten(0, 1)).unflatten(0, (len(flat), -1))
        here, slopes = tried[:, :1], (tried[:, 1:] - tried[:, :1]) / DIFFERENCE_STEP
        hands = self.built_in.precision[ANGLES:, ANGLES:]
        hessian = pad(hands, (ANGLES, 0, ANGLES, 0)).repeat(len(flat), 1, 1)
        hessian[:, :ANGLES, :ANGLES] = slopes @ slopes.mT
        pulls = [-(slopes * here).sum(-1), (self.built_in.mean - flat)[:, ANGLES:] @ hands]
        return hessian, torch.cat(pulls, 1)

    def surprise(self, angles: Float[Tensor, "fits joints 3"]) -> Float[Tensor, " fits"]:
        return self.vposer.encode(to_rotations(angles[:, 1:BODY_JOINTS], NAMES)).square().mean(1)


@lru_cache(1)
def _read_vposer(file: Stamped, device: torch.device) -> VPoser:
    stored = read_tensors(file.path, device)
    tensors = {key.removeprefix("vp_model."): value for key, value in stored.items()}
    architecture = next(
        (architecture for architecture in _ARCHITECTURES if f"{architecture.encoder[0]}.weight" in tensors),
        None,
    )
    if architecture is None:
        raise OdinError(f"{file.path.name} is a checkpoint, but not one of VPoser v1 or v2.")
    vposer = VPoser(architecture, tensors)
    try:
        rest = vposer.decode(vposer.encode(torch.eye(3, device=device).expand(1, len(NAMES), 3, 3)))
    except (KeyError, RuntimeError) as error:
        raise OdinError(f"{file.path.name} is not a whole VPoser for {len(NAMES)} joints: {error}") from error
    if not rest.isfinite().all():
        raise OdinError(f"The weights in {file.path.name} hold NaN or infinity.")
    return vposer


def load_vposer(path: Path, device: torch.device) -> VPoser:
    """Of a folder's checkpoints, the last by name. Dates, which its authors go by, are lost in copying."""
    return _read_vposer(Stamped.of(files_at(path, CHECKPOINT_NAME, "VPoser checkpoint")[-1]), device)
