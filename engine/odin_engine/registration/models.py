"""Everything that registration loads once and keeps."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.errors import OdinError
from odin_engine.fitting.first_fit import FirstFitter
from odin_engine.fitting.prior import PosePrior, load_prior
from odin_engine.fitting.probes import Probes, joined, riding_on_joints
from odin_engine.precision import for_inference
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.network.tightness import TightnessNetwork
from odin_engine.registration.network.weights import (
    TIGHTNESS_FILE,
    WEIGHTS_FILE,
    load_denoiser,
    load_tightness,
)


@dataclass(frozen=True)
class ProbeConfig:
    coarse_spacing_m: float = 0.055
    """About a wrist's width: enough to place a limb."""
    coarse_betas: int = 24
    """Later components are too fine for probes so far apart."""
    fine_spacing_m: float = 0.026
    """Twice the body's own spacing. The offsets add what is finer."""


PROBES = ProbeConfig()


@dataclass(frozen=True)
class Models:
    device: torch.device
    body: BodyModel
    network: Denoiser
    tightness: TightnessNetwork
    first_fit: FirstFitter
    ordered: BodyModel
    """A body whose vertices are the network's ordered points."""
    coarse: Probes
    fine: Probes
    prior: PosePrior

    def of_one_person(self, betas: Float[Tensor, " betas"], offsets: Float[Tensor, "verts 3"]) -> "Models":
        """With this shape for good, so that only the pose is fitted."""
        return replace(
            self,
            ordered=self.ordered.of_one_person(betas),
            coarse=self.coarse.of_one_person(betas, offsets),
            fine=self.fine.of_one_person(betas, offsets),
        )


@lru_cache(2)
def _load(device: torch.device, weights: Path, written: float) -> Models:
    """`written` is the time of the weights, so that a file that training has replaced is read again."""
    body = load_body(device=device)
    network = for_inference(load_denoiser(weights, device), device)
    every_joint = torch.arange(len(body.parents), device=device)
    joints = riding_on_joints(body, every_joint, torch.zeros_like(body.joint_template))
    ordered = joined(body.subset(network.landmarks), joints)
    return Models(
        device=device,
        body=body,
        network=network,
        tightness=for_inference(load_tightness(TIGHTNESS_FILE, device), device),
        first_fit=FirstFitter(ordered),
        ordered=ordered,
        coarse=Probes.on(body, PROBES.coarse_spacing_m, PROBES.coarse_betas),
        fine=Probes.on(body, PROBES.fine_spacing_m),
        prior=load_prior(body.joint_names, device),
    )


def load_models(device: torch.device, weights: Path | str | None = None) -> Models:
    path = Path(weights or WEIGHTS_FILE)
    if not path.is_file():
        raise OdinError(f"There is no file {path}, which was named as the network's weights.")
    return _load(device, path, path.stat().st_mtime)
