"""SMPL's formulation, for any number of vertices, joints and shape components."""

from dataclasses import dataclass, replace
from functools import cache

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.skeleton import PART_NAMES, part_of
from odin_engine.geometry.rotations import rotate

LEAST_VOLUME = 0.2
"""The determinant of a blend of rotations under which it is not inverted exactly."""


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Shaped and posed, for any body with these joints to put its vertices on."""

    rotations: Float[Tensor, "*batch joints 3 3"]
    betas: Float[Tensor, "*batch betas"]
    rest_joints: Float[Tensor, "*batch joints 3"]
    turns: Float[Tensor, "*batch joints 3 3"]
    joints: Float[Tensor, "*batch joints 3"]


@dataclass(frozen=True, eq=False)
class PosedBody:
    vertices: Float[Tensor, "*batch verts 3"]
    joints: Float[Tensor, "*batch joints 3"]
    rest_joints: Float[Tensor, "*batch joints 3"]
    turns: Float[Tensor, "*batch joints 3 3"]
    """Each joint's rotation from the zero pose, with its ancestors' included."""
    vertex_turns: Float[Tensor, "*batch verts 3 3"]
    """The blend of `turns` at each vertex: what posing does to a small offset there."""

    def offsets_to(self, places: Float[Tensor, "*batch verts 3"]) -> Float[Tensor, "*batch verts 3"]:
        """What to add to the offsets to bring the vertices to `places`."""
        turns = self.vertex_turns
        # A joint that is folded flat squashes space, and undoing all of that would throw a vertex far.
        damping = (LEAST_VOLUME - turns.det()).relu()[..., None, None] * torch.eye(3, device=turns.device)
        return torch.linalg.solve(
            turns.mT @ turns + damping / 10, turns.mT @ (places - self.vertices)[..., None]
        )[..., 0]


@dataclass(frozen=True, eq=False)
class BodyModel:
    """A body in metres, Y up and facing +Z, in a T pose."""

    name: str
    digest: str
    joint_names: tuple[str, ...]
    parents: tuple[int, ...]
    template: Float[Tensor, "verts 3"]
    shape_directions: Float[Tensor, "verts 3 betas"]
    pose_directions: Float[Tensor, "verts 3 correctives"] | None
    """Nine for each joint below the root, or for only the leading ones."""
    weights: Float[Tensor, "verts joints"]
    areas: Float[Tensor, " verts"]
    """The skin that each vertex stands for; zero where no scanner can see, as in the mouth."""
    joint_regressor: Float[Tensor, "joints verts"]
    joint_template: Float[Tensor, "joints 3"]
    joint_directions: Float[Tensor, "joints 3 betas"]
    faces: Int[Tensor, "faces 3"]
    quads: Int[Tensor, "quads corners"]
    """The built-in body's quads. A user's body has any polygons here, the smaller ones padded with -1."""
    uvs: Float[Tensor, "uvs 2"]
    quad_uvs: Int[Tensor, "quads corners"]
    """Empty for a body with no UVs."""

    @property
    def part_shares(self) -> Float[Tensor, "verts parts"]:
        """How much each vertex belongs to each of PART_NAMES."""
        return self.weights @ _parts_of_joints(self.joint_names, self.weights.device)

    def shaped(
        self, betas: Float[Tensor, "*batch betas"]
    ) -> tuple[Float[Tensor, "*batch verts 3"], Float[Tensor, "*batch joints 3"]]:
        """The vertices and joints in the zero pose."""
        return (
            self.template + mix(self.shape_directions, betas),
            self.joint_template + mix(self.joint_directions, betas),
        )

    def posed(
        self,
        rotations: Float[Tensor, "*batch joints 3 3"],
        betas: Float[Tensor, "*batch betas"],
        offsets: Float[Tensor, "*batch verts 3"] | None = None,
    ) -> PosedBody:
        """The body under rotations relative to each joint's parent. Offsets do not move the joints."""
        return self.on(self.skeleton(rotations, betas), offsets)

    def skeleton(
        self, rotations: Float[Tensor, "*batch joints 3 3"], betas: Float[Tensor, "*batch betas"]
    ) -> Skeleton:
        rest_joints = self.joint_template + mix(self.joint_directions, betas)
        return Skeleton(rotations, betas, rest_joints, *chain(rotations, rest_joints, self.parents))

    def on(self, skeleton: Skeleton, offsets: Float[Tensor, "*batch verts 3"] | None = None) -> PosedBody:
        turns, joints, rest_joints = skeleton.turns, skeleton.joints, skeleton.rest_joints
        rest = self.template + mix(self.shape_directions, skeleton.betas)
        if offsets is not None:
            rest = rest + offsets
        if self.pose_directions is not None:
            bends = skeleton.rotations[..., 1:, :, :] - torch.eye(3, device=turns.device)
            rest = rest + mix(self.pose_directions, bends.flatten(-3)[..., : self.pose_directions.shape[2]])
        vertex_turns = (self.weights @ turns.flatten(-2)).unflatten(-1, (3, 3))
        vertices = rotate(vertex_turns, rest) + self.weights @ (joints - rotate(turns, rest_joints))
        return PosedBody(vertices, joints, rest_joints, turns, vertex_turns)

    def leading(self, betas: int | None) -> "BodyModel":
        """The same body with only its first `betas` shape components."""
        return replace(
            self,
            shape_directions=self.shape_directions[..., :betas].contiguous(),
            joint_directions=self.joint_directions[..., :betas].contiguous(),
        )

    def of_one_person(self, betas: Float[Tensor, " betas"], offsets: Tensor | float = 0.0) -> "BodyModel":
        """The body with this shape for good, and no shape components left."""
        vertices, joints = self.shaped(betas[: self.shape_directions.shape[2]])
        return replace(self.leading(0), template=vertices + offsets, joint_template=joints)

    def subset(self, vertices: Int[Tensor, " kept"]) -> "BodyModel":
        """The same skeleton with only some vertices, and no faces."""
        return replace(
            self,
            template=self.template[vertices],
            shape_directions=self.shape_directions[vertices],
            pose_directions=None if self.pose_directions is None else self.pose_directions[vertices],
            weights=self.weights[vertices],
            areas=self.areas[vertices],
            joint_regressor=self.joint_regressor[:, vertices],
            faces=self.faces[:0],
            quads=self.quads[:0],
            quad_uvs=self.quad_uvs[:0],
        )


@cache
def _parts_of_joints(names: tuple[str, ...], device: torch.device) -> Float[Tensor, "joints parts"]:
    return torch.eye(len(PART_NAMES), device=device)[[part_of(name) for name in names]]


def mix(
    directions: Float[Tensor, "points 3 amounts"], amounts: Float[Tensor, "*batch amounts"]
) -> Float[Tensor, "*batch points 3"]:
    return (amounts @ directions.flatten(0, 1).T).unflatten(-1, directions.shape[:2])


@cache
def ancestry(parents: tuple[int, ...], device: torch.device) -> Float[Tensor, "joints joints"]:
    """1 at [joint, other] where `other` is the joint itself or one of its ancestors."""
    table = torch.eye(len(parents), device="cpu")
    for joint, parent in enumerate(parents[1:], 1):
        table[joint] += table[parent]
    return table.to(device)


@cache
def parent_index(parents: tuple[int, ...], device: torch.device) -> Int[Tensor, " joints"]:
    """The root is its own parent. Kept on the device, since indexing by a list would copy it there."""
    return torch.tensor([0, *parents[1:]], device=device)


def chain(
    rotations: Float[Tensor, "*batch joints 3 3"],
    rest_joints: Float[Tensor, "*batch joints 3"],
    parents: tuple[int, ...],
) -> tuple[Float[Tensor, "*batch joints 3 3"], Float[Tensor, "*batch joints 3"]]:
    """Forward kinematics: each joint's whole rotation and its position. The root turns in place."""
    whole = list(rotations.unbind(-3))
    for joint, parent in enumerate(parents[1:], 1):
        whole[joint] = whole[parent] @ whole[joint]
    turns = torch.stack(whole, -3)
    above = parent_index(parents, turns.device)
    bones = rotate(turns[..., above, :, :], rest_joints - rest_joints[..., above, :])
    return turns, rest_joints[..., :1, :] + ancestry(parents, turns.device) @ bones


def unchain(
    turns: Float[Tensor, "*batch joints 3 3"], parents: tuple[int, ...]
) -> Float[Tensor, "*batch joints 3 3"]:
    """Rotations relative to each parent, from whole ones."""
    relative = turns[..., list(parents[1:]), :, :].mT @ turns[..., 1:, :, :]
    return torch.cat([turns[..., :1, :, :], relative], -3)
