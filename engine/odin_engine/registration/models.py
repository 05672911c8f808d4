"""Everything that registration loads once and keeps."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import PART_NAMES, SMPL_NAMES, part_of
from odin_engine.device import choose_device
from odin_engine.errors import OdinError
from odin_engine.fitting.first_fit import FirstFitter
from odin_engine.fitting.prior import PosePrior, load_prior
from odin_engine.fitting.probes import Skin, joined, riding_on_joints, thinned_skin
from odin_engine.linking.link import Link, link_for
from odin_engine.linking.vposer import VPoser, VPoserPrior, load_vposer
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.network.weights import WEIGHTS_FILE, load_denoiser
from odin_engine.schema.options import Options

COARSE_SPACING, COARSE_BETAS = 0.055, 24
FINE_SPACING = 0.026


@dataclass(frozen=True)
class Models:
    device: torch.device
    body: BodyModel
    network: Denoiser
    first_fit: FirstFitter
    ordered: BodyModel
    """A body whose vertices are the network's ordered points."""
    coarse: Skin
    fine: Skin
    link: Link | None = None
    vposer: VPoser | None = None

    @property
    def prior(self) -> PosePrior:
        return self.prior_for(self.body.joint_names)

    def shown(self, fitted: BodyModel) -> BodyModel:
        """The body that a fit of the built-in one is reported for."""
        return fitted if self.link is None else self.link.body(fitted.joint_names != SMPL_NAMES)

    def prior_for(self, names: tuple[str, ...]) -> PosePrior:
        built_in = load_prior(names, self.device)
        return built_in if self.vposer is None else VPoserPrior(self.vposer, built_in)


@cache
def parts_of_joints(names: tuple[str, ...], device: torch.device) -> Float[Tensor, "joints parts"]:
    return torch.eye(len(PART_NAMES), device=device)[[part_of(name) for name in names]]


def part_shares(body: BodyModel) -> Float[Tensor, "verts parts"]:
    """How much each vertex belongs to each of PART_NAMES."""
    return body.weights @ parts_of_joints(body.joint_names, body.weights.device)


def joints_as_vertices(body: BodyModel) -> BodyModel:
    joints = torch.arange(len(body.parents), device=body.template.device)
    return riding_on_joints(body, joints, torch.zeros_like(body.joint_template))


@lru_cache(2)
def load_models(device: torch.device, weights: Path, written: float) -> Models:
    """`written` is the time of the weights, so that a file that training has replaced is read again."""
    body = load_body(device=device)
    network = load_denoiser(weights, device).eval().requires_grad_(False)
    return Models(
        device=device,
        body=body,
        network=network,
        first_fit=FirstFitter(body, network.landmarks),
        ordered=joined(body.subset(network.landmarks), joints_as_vertices(body)),
        coarse=thinned_skin(body, COARSE_SPACING, COARSE_BETAS),
        fine=thinned_skin(body, FINE_SPACING),
    )


def models_for(options: Options) -> Models:
    weights, device = Path(options.weights or WEIGHTS_FILE), choose_device(options.device)
    if not weights.is_file():
        raise OdinError(f"There is no file {weights}, which was named as the network's weights.")
    return replace(
        load_models(device, weights, weights.stat().st_mtime),
        vposer=None if options.vposer is None else load_vposer(Path(options.vposer), device),
        link=link_for(options, device),
    )


def body_for(options: Options) -> BodyModel:
    """The body whose parameters a registration with these options gives."""
    device = choose_device(options.device)
    link = link_for(options, device)
    return load_body(options.fingers, device) if link is None else link.body(options.fingers)
