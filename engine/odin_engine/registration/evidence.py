"""How well fits explain a scan: what ranks them, and what confidence is made from."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target, from_scan, from_skin
from odin_engine.fitting.prior import load_prior
from odin_engine.fitting.probes import Skin, posed_normals
from odin_engine.registration.models import part_shares

REACH = 0.045
PARTIAL = 0.75
TYPICAL_BETAS = 24
COVERED_MERIT, AGREEMENT_MERIT = 0.1, 0.004
"""Covering counts little, or a limb that the scan lacks would be rewarded for lying on another."""


@dataclass(frozen=True)
class Evidence:
    explained: Float[Tensor, " fits"]
    """The share of the scan that lies on the skin."""
    part_explained: Float[Tensor, "fits parts"]
    """The same for the points nearest each part."""
    covered: Float[Tensor, " fits"]
    """The share of the skin that lies on the scan."""
    part_covered: Float[Tensor, "fits parts"]
    part_seen: Float[Tensor, "fits parts"]
    """Each part's share of the scan over its share of the skin. A guessed arm along the ribs gets little."""
    pose_surprise: Float[Tensor, " fits"]
    shape_surprise: Float[Tensor, " fits"]
    spread: Float[Tensor, " fits"]
    """The RMS distance of the skin from its middle: about 0.5 standing, and 0.3 curled up."""

    @property
    def partial(self) -> Bool[Tensor, " fits"]:
        """Whether the scan lacks much of the body, judged against how well what it has is explained."""
        return self.covered < PARTIAL * self.explained

    def merit(self, agreement: Float[Tensor, "fits parts"]) -> Float[Tensor, " fits"]:
        surprise = 0.01 * self.pose_surprise + 0.005 * self.shape_surprise
        return (
            self.explained
            + COVERED_MERIT * self.covered
            - surprise
            + AGREEMENT_MERIT * agreement.log().sum(1)
        )


def weigh(fit: Fit, skin: Skin, target: Target) -> Evidence:
    posed = fit.posed(skin.body)
    shares, areas = part_shares(skin.body), skin.body.areas
    rows = []
    for vertices, normals in zip(
        posed.vertices, posed_normals(skin.rest_normals(fit.betas), posed), strict=True
    ):
        pairs = from_scan(target, vertices, normals)
        near, owners = pairs.weights(REACH, skin.spacing) * target.trust, shares[pairs.partners]
        touching = from_skin(target, vertices, normals).weights(REACH, skin.spacing) * areas
        claimed, part_areas = near @ owners, areas @ shares
        rows.append(
            (
                near.sum() / target.trust.sum(),
                (claimed + 1) / (target.trust @ owners + 1),
                touching.sum() / areas.sum(),
                touching @ shares / part_areas,
                claimed / (claimed.sum() + 1) / (part_areas / areas.sum()),
            )
        )
    explained, part_explained, covered, part_covered, part_seen = map(torch.stack, zip(*rows, strict=True))
    pose = load_prior(skin.body.joint_names, areas.device).surprise(fit.angles)
    shape = fit.betas.square().sum(1) / TYPICAL_BETAS
    spread = posed.vertices.std(1).norm(dim=1)
    return Evidence(explained, part_explained, covered, part_covered, part_seen, pose, shape, spread)
