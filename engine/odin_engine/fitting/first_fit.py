"""From ordered points to a first pose: each bone is turned onto its own points, all at once."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import pad

from odin_engine.body.angles import limits, to_angles
from odin_engine.body.model import BodyModel, bone_differences, unchain
from odin_engine.fitting.fit import Fit
from odin_engine.geometry.rotations import nearest_rotation

JOINT_WEIGHT = 4.0
"""In landmarks. The joints at a bone's ends set its direction, and leave the landmarks only its twist."""
PARENT_SHARE = 0.01
"""Of the parent's points, which decide what a bone's own are too few for, as at the toes."""


class FirstFitter:
    def __init__(self, ordered: BodyModel) -> None:
        """The vertices of `ordered` are some landmarks and then the joints."""
        self.body, joints, device = ordered, len(ordered.parents), ordered.template.device
        differences = bone_differences(ordered.parents, device)
        weights = torch.cat([ordered.weights[:-joints], JOINT_WEIGHT * differences.abs()]).T
        centres = weights @ ordered.template / weights.sum(1, keepdim=True)
        arms = weights[..., None] * (ordered.template - centres[:, None])
        self._arms = arms + PARENT_SHARE * ((differences < 0).float() @ arms.flatten(1)).view_as(arms)

    def __call__(self, ordered: Float[Tensor, "fits ordered 3"]) -> Fit:
        """Of the mean shape, for the points of a person about 1.7 high."""
        body, names = self.body, self.body.joint_names
        rotations = unchain(nearest_rotation(ordered.mT[:, None] @ self._arms), body.parents)
        angles = to_angles(rotations, names).clamp(*limits(names, ordered.device))
        betas = ordered.new_zeros(len(ordered), body.shape_directions.shape[2])
        scale, place = ordered.new_ones(len(ordered)), ordered.new_zeros(len(ordered), 3)
        fit = Fit(rotations[:, 0], pad(angles[:, 1:], (0, 0, 1, 0)), betas, scale, place)
        return fit.centred_on(ordered, body)
