"""Balls that fill the body, to tell when one part is inside another."""

from dataclasses import dataclass
from functools import cache

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.geometry.rotations import rotate

# A joint, the joint that its bone ends at, and how far along the bone its balls lie.
LIMB_BALLS = (
    ("hip", "knee", (0.4, 0.65, 0.9)),
    ("knee", "ankle", (0.25, 0.5, 0.8)),
    ("ankle", "foot", (0.6,)),
    ("shoulder", "elbow", (0.75,)),
    ("elbow", "wrist", (0.1, 0.4, 0.7, 1.0, 1.25)),
)
TRUNK_BALLS = ("pelvis", "spine1", "spine2", "spine3", "head")
NEIGHBOURS_M = 0.2
"""Balls with less than this between them at rest are flesh of one joint, and may overlap."""


@dataclass(frozen=True)
class Balls:
    joints: Int[Tensor, " balls"]
    arms_m: Float[Tensor, "balls 3"]
    """From the joint to the centre, in the zero pose."""
    radii_m: Float[Tensor, " balls"]
    apart: Bool[Tensor, "balls balls"]
    """The pairs that must not overlap, each once."""

    def centres(
        self, turns: Float[Tensor, "*batch joints 3 3"], joints: Float[Tensor, "*batch joints 3"]
    ) -> Float[Tensor, "*batch balls 3"]:
        return joints[..., self.joints, :] + rotate(turns[..., self.joints, :, :], self.arms_m)

    def overlaps_m(self, centres: Float[Tensor, "*batch balls 3"]) -> Float[Tensor, "*batch balls balls"]:
        return (self.radii_m + self.radii_m[:, None] - torch.cdist(centres, centres)).relu() * self.apart


@cache
def fill_with_balls(body: BodyModel) -> Balls:
    """The balls of the mean shape, each as large as fits inside the skin."""
    names, at = body.joint_names, body.joint_template
    owners, centres = [], []
    for name in TRUNK_BALLS:
        share = body.weights[:, names.index(name)] * body.areas
        middle = share @ body.template / share.sum()
        for sideways in (0.0,) if name == "head" else (-0.045, 0.045):
            owners.append(names.index(name))
            centres.append(middle + middle.new_tensor([sideways, 0, 0]))
    for side in ("left", "right"):
        for start, end, shares in LIMB_BALLS:
            joint, child = names.index(f"{side}_{start}"), names.index(f"{side}_{end}")
            owners += [joint] * len(shares)
            centres += [at[joint].lerp(at[child], share) for share in shares]
    joints, places = torch.tensor(owners, device=at.device), torch.stack(centres)
    radii = torch.cdist(places, body.template[body.areas > 0]).quantile(0.002, dim=1)
    gaps = torch.cdist(places, places) - radii - radii[:, None]
    in_legs, in_hips = places[:, 1] < at[1, 1] - 0.1, places[:, 1] < at[3, 1]
    opposite_legs = (places[:, 0] * places[:, 0, None] < 0) & in_legs & in_legs[:, None]
    # A calf sinks deep into its thigh, and a heel into the buttock, when people sit on their heels.
    apart = ((gaps > NEIGHBOURS_M) & ~(in_hips & in_hips[:, None])) | opposite_legs
    return Balls(joints, places - at[joints], radii, apart.triu())
