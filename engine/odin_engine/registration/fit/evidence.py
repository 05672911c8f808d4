"""How well fits explain a scan: what ranks them, and what confidence is made from."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Matches, Target
from odin_engine.fitting.prior import load_prior
from odin_engine.fitting.probes import Probes


@dataclass(frozen=True)
class EvidenceConfig:
    reach_m: float = 0.045
    """A pair this far apart counts a quarter, so that ordinary clothes count as explained."""
    partial: float = 0.75
    """A scan is partial when `covered` is under this share of `explained`. A single view has about half."""
    typical_betas: float = 24.0
    """The sum of squared betas that counts as a surprise of 1."""

    # Merit is in shares of the scan that is explained. The rest only decide near ties.
    covered_merit: float = 0.1
    """Little, or a limb that the scan lacks would be rewarded for lying on another."""
    pose_merit: float = 0.01
    shape_merit: float = 0.005
    agreement_merit: float = 0.004


EVIDENCE = EvidenceConfig()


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
    part_areas: Float[Tensor, "fits parts"]
    """Each part's share of the skin."""
    trusted: Float[Tensor, " fits"]
    """The share of the scan that the network takes for the person."""
    pose_surprise: Float[Tensor, " fits"]
    shape_surprise: Float[Tensor, " fits"]
    spread_m: Float[Tensor, " fits"]
    """The RMS distance of the skin from its middle: about 0.5 standing, and 0.3 curled up."""

    def __getitem__(self, fits: Tensor | slice) -> "Evidence":
        return Evidence(*(rows[fits] for rows in vars(self).values()))

    @property
    def partial(self) -> Bool[Tensor, " fits"]:
        """Whether the scan lacks much of the body, judged against how well what it has is explained."""
        return self.covered < EVIDENCE.partial * self.explained

    def merit(self, agreement: Float[Tensor, "fits parts"]) -> Float[Tensor, " fits"]:
        surprise = EVIDENCE.pose_merit * self.pose_surprise + EVIDENCE.shape_merit * self.shape_surprise
        agreed = EVIDENCE.agreement_merit * agreement.log().sum(1)
        return self.explained + EVIDENCE.covered_merit * self.covered - surprise + agreed


def measure_evidence(fit: Fit, probes: Probes, target: Target) -> Evidence:
    (vertices, normals), shares = probes.posed(fit), probes.body.part_shares
    matches, count = Matches.of(target, vertices, normals, probes.area_shares), target.points.shape[1]
    near = matches.pairs(vertices, normals).weights(EVIDENCE.reach_m, probes.spacing_m)
    on_skin, on_scan = near[:, :count] * target.weights, near[:, count:] * probes.area_shares
    by_part = (
        torch.stack([on_skin, target.weights.expand_as(on_skin)], 1) @ shares[matches.vertices[:, :count]]
    )
    claimed, nearest = by_part.unbind(1)
    part_areas, trusted = probes.area_shares @ shares, target.weights.sum(1)
    return Evidence(
        explained=on_skin.sum(1) / trusted,
        part_explained=(claimed + 1) / (nearest + 1),
        covered=on_scan.sum(1),
        part_covered=on_scan @ shares / part_areas,
        part_seen=claimed / (claimed.sum(1, keepdim=True) + 1) / part_areas,
        part_areas=part_areas.expand(len(fit), -1),
        trusted=(trusted / target.valid.sum(1)).expand(len(fit)),
        pose_surprise=load_prior(probes.body.joint_names, shares.device).surprise(fit.angles),
        shape_surprise=fit.betas.square().sum(1) / EVIDENCE.typical_betas,
        spread_m=vertices.std(1).norm(dim=1),
    )
