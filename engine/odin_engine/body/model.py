"""SMPL's formulation, for any number of vertices, joints and shape components."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.skeleton import PART_NAMES, part_of
from odin_engine.geometry.rotations import identity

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

    @cached_property
    def transforms(self) -> Float[Tensor, "*batch joints 12"]:
        """Each joint's turn, and then where it takes the zero pose's origin."""
        origins = self.joints - (self.turns @ self.rest_joints[..., None])[..., 0]
        return torch.cat([self.turns.flatten(-2), origins], -1)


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

    @cached_property
    def exposed(self) -> Int[Tensor, " exposed"]:
        """The vertices that a scanner can see."""
        return self.areas.nonzero()[:, 0]

    @cached_property
    def area(self) -> float:
        return float(self.areas.sum())

    @cached_property
    def carried(self) -> Float[Tensor, "verts 3*joints"]:
        """How much of each vertex turns with each of a joint's three angles."""
        return (self.weights @ ancestry(self.parents, self.weights.device)).repeat_interleave(3, 1)

    @cached_property
    def part_shares(self) -> Float[Tensor, "verts parts"]:
        """How much each vertex belongs to each of PART_NAMES."""
        return self.weights @ _parts_of_joints(self.joint_names, self.weights.device)

    def shaped(
        self, betas: Float[Tensor, "*batch betas"]
    ) -> tuple[Float[Tensor, "*batch verts 3"], Float[Tensor, "*batch joints 3"]]:
        """The vertices and joints in the zero pose."""
        return (
            mix(self.template, self.shape_directions, betas),
            mix(self.joint_template, self.joint_directions, betas),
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
        rest_joints = mix(self.joint_template, self.joint_directions, betas)
        return Skeleton(rotations, betas, rest_joints, *chain(rotations, rest_joints, self.parents))

    def on(self, skeleton: Skeleton, offsets: Float[Tensor, "*batch verts 3"] | None = None) -> PosedBody:
        rest = mix(self.template, self.shape_directions, skeleton.betas)
        if offsets is not None:
            rest = rest + offsets
        if self.pose_directions is not None:
            bends = (skeleton.rotations[..., 1:, :, :] - identity(rest.dtype, rest.device)).flatten(-3)
            bends = bends[..., : self.pose_directions.shape[2]]
            rest = rest + (bends @ self.pose_directions.flatten(0, 1).T).unflatten(-1, (-1, 3))
        turns, origins = _product(self.weights, skeleton.transforms).split([9, 3], -1)
        turns = turns.unflatten(-1, (3, 3))
        return PosedBody(
            (turns @ rest[..., None])[..., 0].add_(origins),
            skeleton.joints,
            skeleton.rest_joints,
            skeleton.turns,
            turns,
        )

    def leading(self, betas: int | None) -> "BodyModel":
        """The same body with only its first `betas` shape components."""
        if betas is None or betas >= self.shape_directions.shape[2]:
            return self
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
    base: Float[Tensor, "points 3"],
    directions: Float[Tensor, "points 3 amounts"],
    amounts: Float[Tensor, "*batch amounts"],
) -> Float[Tensor, "*batch points 3"]:
    return torch.nn.functional.linear(amounts, directions.flatten(0, 1), base.flatten()).unflatten(
        -1, base.shape
    )


def _product(matrix: Float[Tensor, "rows inner"], batch: Float[Tensor, "*batch inner columns"]) -> Tensor:
    """`matrix @ batch`, which would copy the batch to fold it."""
    return matrix.expand(*batch.shape[:-2], -1, -1) @ batch


@cache
def ancestry(parents: tuple[int, ...], device: torch.device) -> Float[Tensor, "joints joints"]:
    """1 at [joint, other] where `other` is the joint itself or one of its ancestors."""
    table = torch.eye(len(parents), device="cpu")
    for joint, parent in enumerate(parents[1:], 1):
        table[joint] += table[parent]
    return table.to(device)


@cache
def bone_differences(parents: tuple[int, ...], device: torch.device) -> Float[Tensor, "joints joints"]:
    """The inverse of `ancestry`: it takes from each joint its parent, and leaves the root."""
    table = torch.eye(len(parents), device="cpu")
    table[range(1, len(parents)), parents[1:]] = -1
    return table.to(device)


@cache
def _forebears(parents: tuple[int, ...], device: torch.device) -> list[Int[Tensor, " joints+1"]]:
    """Each joint's parent, then its second, fourth and eighth forebear. A last row stands for none."""
    above, rounds = [len(parents), *parents[1:], len(parents)], list[Tensor]()
    while not rounds or min(above) < len(parents):
        rounds.append(torch.tensor(above, device=device))
        above = [above[joint] for joint in above]
    return rounds


def chain(
    rotations: Float[Tensor, "*batch joints 3 3"],
    rest_joints: Float[Tensor, "*batch joints 3"],
    parents: tuple[int, ...],
) -> tuple[Float[Tensor, "*batch joints 3 3"], Float[Tensor, "*batch joints 3"]]:
    """Forward kinematics: each joint's whole rotation and its position. The root turns in place."""
    device, rounds = rotations.device, _forebears(parents, rotations.device)
    turns = torch.cat([rotations, identity(rotations.dtype, device).expand_as(rotations[..., :1, :, :])], -3)
    # Each round doubles how many joints a product holds, so a skeleton takes four and not one for each joint.
    for above in rounds:
        turns = turns.index_select(-3, above) @ turns
    bones = _product(bone_differences(parents, device), rest_joints)
    bones = (turns.index_select(-3, rounds[0][:-1]) @ bones[..., None])[..., 0]
    return turns[..., :-1, :, :].contiguous(), _product(ancestry(parents, device), bones)


def unchain(
    turns: Float[Tensor, "*batch joints 3 3"], parents: tuple[int, ...]
) -> Float[Tensor, "*batch joints 3 3"]:
    """Rotations relative to each parent, from whole ones."""
    relative = turns.index_select(-3, _forebears(parents, turns.device)[0][1:-1]).mT @ turns[..., 1:, :, :]
    return torch.cat([turns[..., :1, :, :], relative], -3)
