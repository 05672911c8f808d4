"""A candidate as the fit needs it: with normals that point outward."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.body.model import bone_differences
from odin_engine.fitting.matching import Target
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.normals import PLANE_NEIGHBOURS, noise_of, oriented, plane_normals
from odin_engine.registration.isolate.candidates import Candidate


@dataclass(frozen=True)
class NormalsConfig:
    plane_points: int = 6000
    """A cloud's planes are fitted on so many, 2 cm apart, so that dense noise does not tilt them."""
    curvature_points: int = 1200
    """4 cm apart, so that ten neighbours reach around a wrist."""
    trunk_radius_m: float = 0.06
    """Nearer to a bone than this, the direction from it is less sure than the joints' own error."""
    bulge_m: float = 0.015
    """A point this far out from its neighbours' mean is surely on the convex side."""
    winding_points: int = 2000
    least_consistent: float = 0.45
    """A mesh whose faces point outward less clearly than this, either way, has them wound at random."""


NORMALS = NormalsConfig()


def _outward(
    points: Float[Tensor, "points 3"], joints: Float[Tensor, "joints 3"], parents: tuple[int, ...]
) -> Float[Tensor, "points 3"]:
    """Roughly: away from the nearest bone, for the trunk, and toward the convex side, for thin limbs."""
    along = torch.linspace(0, 1, 8, device=points.device)[:, None, None]
    bones = (joints - along * (bone_differences(parents, joints.device) @ joints))[:, 1:].flatten(0, 1)
    from_bone = points - bones[Neighbours(bones).nearest(points)]
    sparse = points[: NORMALS.curvature_points]
    bulge = points - sparse[Neighbours(sparse).query(points, 10)[1]].mean(1)
    from_bone = normalize(from_bone, dim=1, eps=NORMALS.trunk_radius_m)
    return from_bone + 0.5 * normalize(bulge, dim=1, eps=NORMALS.bulge_m)


def make_target(
    candidate: Candidate,
    trust: Float[Tensor, " points"],
    joints: Float[Tensor, "joints 3"],
    parents: tuple[int, ...],
) -> tuple[Target, float]:
    """The target, and the scan's noise, given roughly where the joints are."""
    points = candidate.points
    if candidate.normals is not None:
        outward = _outward(points[: NORMALS.winding_points], joints, parents)
        agreement = float((candidate.normals[: NORMALS.winding_points] * outward).sum(1).sign().mean())
        if abs(agreement) > NORMALS.least_consistent:
            return Target.of(points, candidate.normals * (1 if agreement > 0 else -1), trust), 0.0

    support = points[: NORMALS.plane_points]
    index = Neighbours(support)
    near = index.query(support, PLANE_NEIGHBOURS)[1]
    normals = oriented(plane_normals(support[near]), _outward(support, joints, parents), near)
    noise_m = noise_of(support[near], normals)
    if len(points) > len(support):
        normals = torch.cat([normals, normals[index.nearest(points[len(support) :])]])
    return Target.of(points, normals, trust), noise_m
