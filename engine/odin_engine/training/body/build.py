"""The built-in body: principal components of MakeHuman people in SMPL's T pose."""

from importlib.resources import files
from pathlib import Path

import anny
import numpy as np
import torch
from jaxtyping import Float
from safetensors.torch import save_file
from scipy.optimize import nnls
from torch import Tensor
from tqdm import trange
from trimesh.graph import connected_component_labels

from odin_engine.body.skeleton import SMPLH_NAMES, opposites
from odin_engine.geometry.mesh import mirror_partners, triangulate, vertex_areas
from odin_engine.training.body.people import random_people
from odin_engine.training.body.skeleton_map import skeleton_map
from odin_engine.training.body.t_pose import into_t_pose, random_stretches

_PEOPLE, _PEOPLE_AT_ONCE = 2000, 100
"""Twenty for each component, made in batches that fit in memory."""
_PEOPLE_KEPT = 1000
"""Whose betas the asset stores, for synthetic scans to draw on."""
_COMPONENTS = 96
"""Enough to reproduce the people to 1.7 mm RMS, in a file under 12 MB."""
_INFLUENCES = 4
"""Joints for each vertex, as in SMPL and in game engines."""
_REGRESSOR_VERTICES = 160
"""The most that a joint is mixed from."""


def _principal_components(
    people: Float[Tensor, "people verts 3"], areas: Float[Tensor, " verts"]
) -> tuple[Float[Tensor, "verts 3 betas"], Float[Tensor, "people betas"]]:
    """Directions, and each person's betas, which have unit variance. Weighted by area."""
    centred = people - people.mean(0)
    weighted = (centred * areas.sqrt()[:, None]).flatten(1)
    betas = torch.linalg.eigh((weighted @ weighted.T).double()).eigenvectors.flip(1)[:, :_COMPONENTS].float()
    betas = betas * len(people) ** 0.5
    # An eigenvector's sign is arbitrary; this makes a positive beta the taller.
    heights = people[..., 1].amax(1) - people[..., 1].amin(1)
    betas = betas * ((heights - heights.mean()) @ betas).sign()
    return (centred.flatten(1).T @ betas / len(people)).unflatten(0, (-1, 3)), betas


def _joint_regressor(
    people: Float[Tensor, "people verts 3"], joints: Float[Tensor, "people joints 3"]
) -> Float[Tensor, "joints verts"]:
    """Each joint as a convex mix of the vertices around it."""
    regressor = torch.zeros(joints.shape[1], people.shape[1])
    distances = torch.cdist(joints.mean(0), people.mean(0))
    for joint, distance in enumerate(distances):
        # Every fourth of the nearest, so that they surround a joint that lies close to one side.
        near = distance.argsort()[: 4 * _REGRESSOR_VERTICES : 4]
        around = (people[:300, near] - joints[:300, joint, None]).mT.flatten(0, 1)
        rows = torch.cat([around, 0.02 * torch.eye(len(near)), torch.full((1, len(near)), 10.0)])
        wanted = np.append(np.zeros(len(rows) - 1), 10.0)
        regressor[joint, near] = torch.tensor(nnls(rows.numpy(), wanted)[0]).float()
    return regressor


def _symmetric(regressor: Float[Tensor, "joints verts"], template: Float[Tensor, "verts 3"]) -> Tensor:
    return (regressor + regressor[opposites(SMPLH_NAMES)][:, mirror_partners(template)]) / 2


def build_body(path: Path, seed: int = 0) -> float:
    """Write the asset, and return how far its people lie from their reconstructions (RMS, metres)."""
    rng = np.random.default_rng(seed)
    model = anny.Anny(topology="anny-quads", local_changes="default", phenotypes="all")
    labels, parents = list(model.bone_labels), list(model.bone_parents)
    bone_weights = torch.zeros(len(model.template_vertices), len(labels))
    bone_weights.scatter_add_(1, model.vertex_bone_indices, model.vertex_bone_weights.float())

    # The loose pieces are the tongue, which no scan shows, and the two smaller eyes.
    edges = torch.stack([model.faces, model.faces.roll(1, 1)], -1).flatten(0, 1)
    piece = torch.tensor(connected_component_labels(edges.numpy()))
    skin, tongue = piece.bincount().argsort(descending=True)[:2]
    kept = piece != tongue
    kept_quads = kept[model.faces].all(1)
    quads = (kept.cumsum(0) - 1)[model.faces[kept_quads]]
    used_uvs, quad_uvs = model.face_texture_coordinate_indices[kept_quads].unique(return_inverse=True)
    cavities = torch.load(
        str(files("anny") / "data" / "template_mesh_internal_cavities.pth"), weights_only=True
    )
    hidden = torch.isin(model.base_mesh_vertex_indices, torch.tensor(cavities["vertex_indices"]))
    exposed = ((piece == skin) & ~hidden)[kept]

    posed = [
        into_t_pose(vertices[kept], heads, bone_weights[kept], labels, parents, random_stretches(labels, rng))
        for _ in trange(_PEOPLE // _PEOPLE_AT_ONCE, desc="People")
        for vertices, heads in zip(*random_people(model, _PEOPLE_AT_ONCE, rng), strict=True)
    ]
    places, owners = skeleton_map(labels, parents)
    joints = places @ torch.stack([heads for _, heads in posed])
    people = torch.stack([vertices for vertices, _ in posed]) - joints[:, :1]
    joints = joints - joints[:, :1]

    template = people.mean(0)
    areas = vertex_areas(template, triangulate(quads)) * exposed
    directions, betas = _principal_components(people, areas)
    weights = bone_weights[kept] @ owners
    strongest = weights.topk(_INFLUENCES)
    tensors = {
        "template": template,
        "shape_directions": directions.half(),
        "population": betas[:_PEOPLE_KEPT].half(),
        "weights": torch.zeros_like(weights).scatter(1, strongest.indices, strongest.values).half(),
        "joint_regressor": _symmetric(_joint_regressor(people, joints), template).half(),
        "exposed": exposed,
        "quads": quads.short(),
        "uvs": model.texture_coordinates[used_uvs].float(),
        "quad_uvs": quad_uvs.short(),
    }
    save_file({key: value.contiguous() for key, value in tensors.items()}, path)
    residuals = people - template - (betas @ directions.flatten(0, 1).T).unflatten(1, (-1, 3))
    return float((residuals.square().sum(-1).mean(0) @ areas / areas.sum()).sqrt())
