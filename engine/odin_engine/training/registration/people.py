"""Whose bodies the synthetic scans show: the built-in body's people, or those of a user's own model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.asset import CPU, load_body, load_population
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import BODY_JOINTS
from odin_engine.fitting.matching import match_keys
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.linking.link import link_for
from odin_engine.schema.options import Options

PEOPLE = 1000
"""As many as the built-in body's asset stores."""
_BETA_SPREAD = 1.5
"""Wider than people are, since the synthetic ones are drawn between two of these."""


@dataclass(frozen=True)
class People:
    body: BodyModel
    betas: Float[Tensor, "people betas"]


def people_of(path: Path | None = None, gender: str | None = None) -> People:
    """A user's model lends its shapes and correctives to the mesh that the network's points are on."""
    body, link = load_body(hands=True), link_for(Options(body=path, gender=gender), CPU)
    if link is None:
        return People(body, load_population())
    model = link.body(fingers=True)
    assert model.pose_directions is not None
    exposed, carried = link.ties.exposed.nonzero()[:, 0], link.carriers[True].template
    theirs = match_keys(carried, vertex_normals(carried, model.faces))[exposed]
    ours = match_keys(body.template, vertex_normals(body.template, body.faces))
    distance, near = Neighbours(theirs).query(ours, 3)
    shares = torch.nn.functional.normalize(1 / (distance + 1e-4), p=1, dim=1)

    def lent(directions: Tensor) -> Tensor:
        return torch.einsum("vk,vkab->vab", shares, directions[exposed[near]]).contiguous()

    shapes = lent(model.shape_directions)
    body = replace(
        body.of_one_person(link.ties.betas, link.ties.offsets_m),
        shape_directions=shapes,
        joint_directions=torch.einsum("jv,vab->jab", body.joint_regressor, shapes).contiguous(),
        pose_directions=lent(model.pose_directions[..., : 9 * (BODY_JOINTS - 1)]),
    )
    betas = np.random.default_rng(0).normal(0, _BETA_SPREAD, (PEOPLE, shapes.shape[2]))
    return People(body, torch.tensor(betas, dtype=torch.float32))
