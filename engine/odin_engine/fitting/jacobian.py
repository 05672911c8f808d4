"""How a body's vertices move with the unknowns of a Fit, in closed form."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import turning_axes
from odin_engine.body.model import BodyModel, PosedBody, ancestry, parent_index
from odin_engine.fitting.fit import Fit
from odin_engine.geometry.rotations import rotate


class Linearised:
    """A fit's skeleton, ready to give the Jacobian of any vertices that it carries."""

    def __init__(self, fit: Fit, body: BodyModel, progress: float = 0.0) -> None:
        """`progress` runs from 0 at a solve's first step to 1 at its last."""
        self.fit, self.body, self.progress, self.skeleton = fit, body, progress, fit.skeleton(body)
        self.posed = posed = self.carrying(body)
        above = parent_index(body.parents, fit.scale.device)
        parent_turns = posed.turns[:, above]
        axes = parent_turns @ turning_axes(fit.angles, self.skeleton.rotations, body.joint_names)
        axes[:, 0] = torch.eye(3, device=axes.device)
        # Each angle is a screw: an axis, and the axis's moment about the origin.
        moments = torch.linalg.cross(posed.joints[..., None].expand_as(axes), axes, dim=-2)
        self.screws = torch.cat([axes, moments], -2).transpose(1, 2).flatten(2)
        self.ancestry = ancestry(body.parents, axes.device)

        directions = body.joint_directions
        bones = parent_turns @ (directions - directions[above])
        joints = directions[0] + (self.ancestry @ bones.flatten(2)).view(bones.shape)
        self.shifts = (joints - posed.turns @ directions).flatten(1, 2)

    def carrying(self, body: BodyModel) -> PosedBody:
        return self.fit.placed(body.on(self.skeleton))

    def of_vertices(self, body: BodyModel, posed: PosedBody) -> Float[Tensor, "fits verts 3 unknowns"]:
        axes = torch.eye(3, device=posed.vertices.device).expand(*posed.vertices.shape, 3)
        return self.along(axes, body, posed)

    def along(
        self, directions: Float[Tensor, "fits verts each 3"], body: BodyModel, posed: PosedBody
    ) -> Float[Tensor, "fits verts each unknowns"]:
        """How far each vertex moves along each of its directions, for a unit of each unknown of the Layout.

        A vertex between two bones is taken to turn about their joint from where it is now, not from
        where each bone alone would put it. That is exact for a straight joint, and a fraction of the cost.
        """
        vertices = posed.vertices[:, :, None].expand_as(directions)
        wrench = torch.cat([torch.linalg.cross(vertices, directions), directions], -1)
        carried = (body.weights @ self.ancestry).repeat_interleave(3, 1)[:, None]
        angles = (wrench.flatten(1, 2) @ self.screws).unflatten(1, wrench.shape[1:3]) * carried
        scale = ((vertices - self.fit.place[:, None, None]) * directions).sum(-1, keepdim=True)

        sized = directions * self.fit.scale[:, None, None, None]
        at_rest = rotate(posed.vertex_turns.mT[:, :, None], sized)
        shared = (body.weights[:, None, :, None] * sized[..., None, :]).flatten(-2)
        betas = (shared.flatten(1, 2) @ self.shifts).unflatten(1, shared.shape[1:3])
        for axis in range(3):
            betas.addcmul_(at_rest[..., axis, None], body.shape_directions[:, None, axis])
        return torch.cat([directions, scale, angles, betas], -1)
