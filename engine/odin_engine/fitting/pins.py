"""Joints and spots of the body that the user has pinned to places on the scan."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.fitting.probes import joined, riding_on_joints
from odin_engine.fitting.terms import Anchors, AnchorTerm


@dataclass(frozen=True)
class Pins:
    joints: Int[Tensor, " joints"]
    vertices: Int[Tensor, " verts"]
    places: Float[Tensor, "pins 3"]
    """The joints', then the vertices'."""
    spread_m: float = 0.0005
    """Tight enough that a limb's whole surface, drawing it elsewhere, moves a pin by under a millimetre."""
    fade_m: float = 0.03
    """A few of the body's edges, so that no dimple shows."""

    def holding(
        self, offsets: Float[Tensor, "fits verts 3"], body: BodyModel
    ) -> Float[Tensor, "fits verts 3"]:
        """The offsets, faded out around each pinned vertex, which they would else slide along the scan."""
        distances = torch.cdist(body.template, body.template[self.vertices])
        return offsets * (1 - (-0.5 * (distances / self.fade_m) ** 2).exp()).prod(1, keepdim=True)

    def term(self, body: BodyModel, betas: int) -> AnchorTerm:
        """No pin is an outlier, however far it is."""
        on_joints = riding_on_joints(body, self.joints, torch.zeros_like(body.joint_template[self.joints]))
        points = joined(on_joints, body.subset(self.vertices)).leading(betas)
        spreads = torch.full_like(self.places[None, :, 0], self.spread_m)
        return AnchorTerm(Anchors(points, self.places[None], spreads), 1.0, outlier_spreads=torch.inf)
