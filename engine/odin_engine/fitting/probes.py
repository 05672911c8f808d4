"""The few vertices that stand for the body while it is fitted."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.body.model import BodyModel, PosedBody
from odin_engine.fitting.fit import Fit
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.sums import binned

_MOST_CELLS = 2**16
"""Along an axis, so that three whole coordinates make one number."""


@dataclass(frozen=True, eq=False)
class Probes:
    whole: BodyModel
    vertices: Int[Tensor, " verts"]
    body: BodyModel
    """Only those vertices, each with the area of the skin nearest to it."""
    spacing_m: float
    fans: BodyModel
    """The faces around those vertices, which give their normals."""
    in_fans: Int[Tensor, " verts"]

    @classmethod
    def on(
        cls, body: BodyModel, spacing_m: float, betas: int | None = None, among: Tensor | None = None
    ) -> "Probes":
        vertices, areas = even_vertices(body, spacing_m, among)
        around, faces = body.faces[torch.isin(body.faces, vertices).any(1)].unique(return_inverse=True)
        return cls(
            whole=body,
            vertices=vertices,
            body=replace(body.subset(vertices).leading(betas), areas=areas),
            spacing_m=spacing_m,
            fans=replace(body.subset(around), faces=faces),
            in_fans=torch.searchsorted(around, vertices),
        )

    @cached_property
    def area_shares(self) -> Float[Tensor, " verts"]:
        return self.body.areas / self.body.areas.sum()

    def of_one_person(
        self, betas: Float[Tensor, " betas"], offsets: Float[Tensor, "all_verts 3"]
    ) -> "Probes":
        body = self.whole.subset(self.vertices).of_one_person(betas, offsets[self.vertices])
        return replace(self, body=replace(body, areas=self.body.areas))

    def rest_normals(self, betas: Float[Tensor, "fits betas"]) -> Float[Tensor, "fits verts 3"]:
        return vertex_normals(self.fans.shaped(betas)[0], self.fans.faces)[:, self.in_fans]

    def posed(self, fit: Fit) -> tuple[Float[Tensor, "fits verts 3"], Float[Tensor, "fits verts 3"]]:
        """Their places and normals in the working frame."""
        posed = fit.posed(self.body)
        return posed.vertices, posed_normals(self.rest_normals(fit.betas), posed)


def even_vertices(
    body: BodyModel, spacing_m: float, among: Tensor | None = None
) -> tuple[Int[Tensor, " even"], Float[Tensor, " even"]]:
    """About one exposed vertex to each cube of side `spacing_m`, and the area of the skin nearest to it."""
    candidates = body.exposed if among is None else body.exposed[among[body.exposed]]
    candidates = candidates[body.areas[candidates].argsort(descending=True, stable=True)]
    places, first = body.template[candidates], _first_in_each_cell(body, candidates, spacing_m)
    nearest = Neighbours(places[first]).nearest(places)
    return candidates[first], binned(body.areas[candidates, None], nearest, len(first))[:, 0]


def _first_in_each_cell(body: BodyModel, vertices: Tensor, spacing_m: float) -> Int[Tensor, " cells"]:
    places = body.template[vertices]
    # Both sides of a hand fall into one cube, and both are needed.
    upward = vertex_normals(body.template, body.faces)[vertices, 1:2] > 0
    in_hands = places[:, :1].abs() > body.joint_template[body.joint_names.index("left_wrist"), 0]
    x, y, z = (places / spacing_m).floor().long().T
    cell = (((x * _MOST_CELLS + y) * _MOST_CELLS + z) * 2 + (upward & in_hands)[:, 0]).unique(
        return_inverse=True
    )[1]
    order = torch.arange(len(cell), device=cell.device)
    return order.new_zeros(int(cell.max()) + 1).scatter_reduce(0, cell, order, "amin", include_self=False)


def posed_normals(rest_normals: Tensor, posed: PosedBody) -> Float[Tensor, "fits verts 3"]:
    return normalize((posed.vertex_turns @ rest_normals[..., None])[..., 0], dim=-1)


def riding_on_joints(
    body: BodyModel, joints: Int[Tensor, " points"], arms: Float[Tensor, "points 3"]
) -> BodyModel:
    """A body whose vertices are points fixed to joints, `arms` away from them in the zero pose."""
    return replace(
        body,
        template=body.joint_template[joints] + arms,
        shape_directions=body.joint_directions[joints],
        pose_directions=None,
        weights=torch.eye(len(body.parents), device=arms.device)[joints],
    )


def joined(first: BodyModel, second: BodyModel) -> BodyModel:
    """The vertices of both, on the skeleton that they share. Pose correctives are left out."""
    return replace(
        first,
        template=torch.cat([first.template, second.template]),
        shape_directions=torch.cat([first.shape_directions, second.shape_directions]),
        pose_directions=None,
        weights=torch.cat([first.weights, second.weights]),
    )
