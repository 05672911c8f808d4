"""How a body's vertices move with the unknowns of a Fit, in closed form."""

from dataclasses import replace
from functools import cache, cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.angles import rotations_and_axes
from odin_engine.body.model import BodyModel, PosedBody, ancestry, bone_differences
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.matching import dots
from odin_engine.geometry.rotations import identity

Unknowns = slice | Int[Tensor, " unknowns"]
"""Some of a Layout's."""
EVERY = slice(None)


@cache
def _angles_of(joints: tuple[int, ...], layout: Layout, device: torch.device) -> tuple[Tensor, Tensor]:
    """Where the joints' angles are among all the angles, and among the unknowns."""
    unknowns = torch.tensor(layout.of_joints(joints), device=device)
    return unknowns - layout.heading.start, unknowns


class Linearised:
    """A fit's skeleton, ready to give the Jacobian of any vertices that it carries."""

    def __init__(
        self, fit: Fit, body: BodyModel, progress: float = 0.0, moving_joints: tuple[int, ...] | None = None
    ) -> None:
        """`progress` runs from 0 at a solve's first step to 1 at its last."""
        self.fit, self.body, self.progress, layout = fit, body, progress, Layout.of(body)
        self._angles: Unknowns = EVERY
        self.unknowns: Unknowns = EVERY
        """The columns of `along`."""
        self.turning_unknowns: Unknowns = slice(layout.heading.start, layout.angles.stop)
        """The columns of `by_turning`."""
        if moving_joints is not None:
            self._angles, self.unknowns = _angles_of(moving_joints, layout, fit.scale.device)
            self.turning_unknowns = self.unknowns

        rotations, axes = rotations_and_axes(fit.angles, body.joint_names)
        rotations[:, 0] = fit.heading
        self.skeleton = body.skeleton(rotations, fit.betas[:, : layout.beta_count])
        self._parent_turns = self.skeleton.turns @ rotations.mT
        # Each angle is a screw: an axis, and the axis's moment about the origin.
        axes = axes.mT @ self._parent_turns.mT
        moments = torch.linalg.cross(self._placed(self.skeleton.joints)[:, :, None], axes)
        self._screws = torch.cat([axes, moments], -1).flatten(1, 2)[:, self._angles].mT

    def _placed(self, points: Float[Tensor, "fits points 3"]) -> Float[Tensor, "fits points 3"]:
        return self.fit.place[:, None].addcmul(self.fit.scale[:, None, None], points)

    @cached_property
    def _shifts(self) -> Float[Tensor, "fits 3*joints betas"]:
        """How each beta moves what a joint carries, by moving the joints."""
        directions, parents = self.body.joint_directions, self.body.parents
        rest_bones = bone_differences(parents, directions.device) @ directions.flatten(1)
        bones = self._parent_turns @ rest_bones.view(directions.shape)
        joints = (ancestry(parents, directions.device).expand(len(bones), -1, -1) @ bones.flatten(2)).view_as(
            bones
        )
        return (joints - self.skeleton.turns @ directions).transpose(1, 2).flatten(1, 2)

    def carrying(self, body: BodyModel) -> PosedBody:
        """With its vertices in the working frame."""
        posed = body.on(self.skeleton)
        return replace(posed, vertices=self._placed(posed.vertices))

    def of_vertices(self, body: BodyModel, posed: PosedBody) -> Float[Tensor, "fits verts 3 unknowns"]:
        axes = identity(posed.vertices.dtype, posed.vertices.device).expand(*posed.vertices.shape, 3)
        return self.along(axes, body, posed)

    def by_turning(
        self,
        places: Float[Tensor, "fits verts 3"],
        directions: Float[Tensor, "fits verts each 3"],
        carried: Float[Tensor, "verts angles"],
    ) -> Float[Tensor, "fits verts each turning"]:
        """A vertex between two bones is taken to turn about their joint from where it is now, not from
        where each bone alone would put it. That is exact for a straight joint, and a fraction of the cost.
        """
        wrench = torch.cat([torch.linalg.cross(places[:, :, None], directions), directions], -1)
        moves = (wrench.flatten(1, 2) @ self._screws).unflatten(1, wrench.shape[1:3])
        return moves.mul_(carried[:, None, self._angles])

    def along(
        self, directions: Float[Tensor, "fits verts each 3"], body: BodyModel, posed: PosedBody
    ) -> Float[Tensor, "fits verts each unknowns"]:
        """How far each vertex moves along each of its directions, for a unit of each of `unknowns`."""
        angles = self.by_turning(posed.vertices, directions, body.carried)
        if self.unknowns is not EVERY:
            return angles
        scale = dots((posed.vertices - self.fit.place[:, None])[:, :, None], directions)[..., None]
        sized = directions * self.fit.scale[:, None, None, None]
        at_rest = sized @ posed.vertex_turns
        # With the joints last, the product runs along the longer axis.
        shared = (sized[..., None] * body.weights[:, None, None]).flatten(-2)
        betas = (shared.flatten(1, 2) @ self._shifts).unflatten(1, shared.shape[1:3])
        for axis in range(3):
            betas.addcmul_(at_rest[..., axis, None], body.shape_directions[:, None, axis])
        return torch.cat([directions, scale, angles, betas], -1)
