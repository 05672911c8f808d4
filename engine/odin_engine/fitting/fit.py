"""The parameters being fitted, for a batch of hypotheses, of one scan or of several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.angles import to_rotations
from odin_engine.body.model import BodyModel, PosedBody, Skeleton
from odin_engine.fitting.rows import joined_rows
from odin_engine.geometry.rotations import to_matrix


@dataclass(frozen=True)
class Layout:
    """Where each unknown lies in a step, and in a row of a Jacobian."""

    joint_count: int
    beta_count: int
    """Only the leading betas may be solved for."""

    place: ClassVar[slice] = slice(0, 3)
    log_scale: ClassVar[slice] = slice(3, 4)
    heading: ClassVar[slice] = slice(4, 7)

    @classmethod
    def of(cls, body: BodyModel) -> "Layout":
        return cls(len(body.parents), body.shape_directions.shape[2])

    @property
    def angles(self) -> slice:
        """Three for each joint below the root."""
        return slice(self.heading.stop, self.heading.start + 3 * self.joint_count)

    @property
    def betas(self) -> slice:
        return slice(self.angles.stop, self.size)

    @property
    def size(self) -> int:
        return self.angles.stop + self.beta_count

    def of_joints(self, joints: Sequence[int]) -> list[int]:
        return [self.heading.start + 3 * joint + axis for joint in joints for axis in range(3)]


@dataclass(frozen=True)
class Fit:
    """A point of the working frame is `place + scale * point of the posed body`."""

    heading: Float[Tensor, "fits 3 3"]
    angles: Float[Tensor, "fits joints 3"]
    """Swing and twist. The root's are zero: `heading` turns it."""
    betas: Float[Tensor, "fits betas"]
    scale: Float[Tensor, " fits"]
    place: Float[Tensor, "fits 3"]

    @classmethod
    def stack(cls, fits: Sequence["Fit"]) -> "Fit":
        return cls(*joined_rows([*vars(fit).values()] for fit in fits))

    def __len__(self) -> int:
        return len(self.scale)

    def __getitem__(self, chosen: Tensor | slice | list[int]) -> "Fit":
        return Fit(*(rows[chosen] for rows in vars(self).values()))

    def replacing(self, chosen: list[int], others: "Fit") -> "Fit":
        rows = list(range(len(self)))
        if chosen == rows:
            return others
        for other, row in enumerate(chosen):
            rows[row] = len(self) + other
        return Fit.stack([self, others])[rows]

    def rotations(self, body: BodyModel) -> Float[Tensor, "fits joints 3 3"]:
        return torch.cat([self.heading[:, None], to_rotations(self.angles, body.joint_names)[:, 1:]], 1)

    def skeleton(self, body: BodyModel) -> Skeleton:
        """`body` may have only the leading betas."""
        return body.skeleton(self.rotations(body), self.betas[:, : body.shape_directions.shape[2]])

    def posed(self, body: BodyModel, offsets: Float[Tensor, "fits verts 3"] | None = None) -> PosedBody:
        return self.placed(body.on(self.skeleton(body), offsets))

    def placed(self, posed: PosedBody) -> PosedBody:
        """With its vertices and joints in the working frame."""
        scale, place = self.scale[:, None, None], self.place[:, None]
        return replace(
            posed, vertices=place.addcmul(scale, posed.vertices), joints=place.addcmul(scale, posed.joints)
        )

    def centred_on(self, places: Float[Tensor, "fits verts 3"], body: BodyModel) -> "Fit":
        """Moved so that the body's vertices have the mean of `places`."""
        return replace(self, place=self.place + (places - self.posed(body).vertices).mean(1))

    def stepped(self, step: Float[Tensor, "fits unknowns"], layout: Layout) -> "Fit":
        pad, betas = torch.nn.functional.pad, step[:, layout.betas]
        if unsolved := self.betas.shape[1] - layout.beta_count:
            betas = pad(betas, (0, unsolved))
        return Fit(
            heading=to_matrix(step[:, layout.heading]) @ self.heading,
            angles=self.angles + pad(step[:, layout.angles], (3, 0)).unflatten(1, (-1, 3)),
            betas=self.betas + betas,
            scale=self.scale * step[:, layout.log_scale][:, 0].exp(),
            place=self.place + step[:, layout.place],
        )
