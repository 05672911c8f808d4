"""Where each vertex of another mesh lies on the built-in body. Found once, by registering that mesh."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from odin_engine.body.asset import CPU, load_body
from odin_engine.body.model import BodyModel
from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.rotations import to_matrix
from odin_engine.linking.smpl_files import digest_of
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.detail import add_fingers, add_offsets
from odin_engine.registration.isolate.rough_pose import RoughPose
from odin_engine.registration.models import load_models
from odin_engine.registration.results import to_registration
from odin_engine.registration.search import find_person
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.schema.results import Hypothesis

FORMAT_VERSION = 1
CANDIDATES = 8
"""Triangles, by their centres: the six around a vertex, and two for where the mesh is uneven."""
NORMAL_REACH_M = 0.012
"""Enough to keep a finger off its neighbour, and one lip off the other."""
ON_SKIN_M = 0.01
"""A vertex further from the fitted skin is inside the body, as teeth are, and no scan shows it."""
LEAST_ON_SKIN = 0.6
"""Of the built-in body's vertices. It leaves room for a loose fit, and refuses half of a person."""
LEAST_CONFIDENCE = 0.2
"""Under the 0.5 that asks for a check, since a stylised figure is a fair mesh to link."""


@dataclass(frozen=True)
class Ties:
    corners: Int[Tensor, "verts 3"]
    shares: Float[Tensor, "verts 3"]
    """With `corners`, a spot in a triangle of the built-in body."""
    lifts_m: Float[Tensor, "verts 3"]
    """From the spot to the vertex, in the zero pose. It keeps what the built-in body lacks, such as teeth."""
    exposed: Bool[Tensor, " verts"]
    betas: Float[Tensor, " betas"]
    offsets_m: Float[Tensor, "built_in_verts 3"]
    """With `betas`, the built-in body in the mesh's shape."""

    def carry(self, rows: Float[Tensor, "built_in_verts ..."]) -> Float[Tensor, "verts ..."]:
        return torch.einsum("vk,vk...->v...", self.shares, rows[self.corners])

    def carrier(self, body: BodyModel) -> BodyModel:
        """The built-in body's skeleton and shapes on the mesh's vertices, with no faces."""
        return replace(
            body.subset(self.corners[:, 0]),
            template=self.carry(body.template) + self.lifts_m,
            shape_directions=self.carry(body.shape_directions).contiguous(),
            weights=self.carry(body.weights),
        )


def _welded_normals(points: Float[Tensor, "verts 3"], faces: Int[Tensor, "faces 3"]) -> Tensor:
    """Alike for the copies of a vertex along a seam, so that they are tied alike and the seam stays shut."""
    distinct, which = points.unique(dim=0, return_inverse=True)
    return vertex_normals(distinct, which[faces])[which]


def _nearest_surface_points(
    points: Tensor, normals: Tensor, skin: Tensor, body: BodyModel
) -> tuple[Tensor, Tensor]:
    """Corners and shares on `skin`, which is the body's vertices in some pose."""
    # Imported late, because every registration loads this module, and trimesh takes a third of a second.
    from trimesh.triangles import closest_point, points_to_barycentric

    faces = body.faces[(body.areas[body.faces] > 0).all(1)]
    centres, facing = skin[faces].mean(1), vertex_normals(skin, body.faces)[faces].mean(1)
    index = Neighbours(torch.cat([centres, NORMAL_REACH_M * facing], 1))
    near = index.query(torch.cat([points, NORMAL_REACH_M * normals], 1), CANDIDATES)[1]
    triangles = skin[faces[near]].double().numpy()
    spots = closest_point(triangles.reshape(-1, 3, 3), points.repeat_interleave(CANDIDATES, 0).numpy())
    spots = spots.reshape(-1, CANDIDATES, 3)
    chosen = np.arange(len(points)), np.nanargmin(np.linalg.norm(spots - points[:, None].numpy(), axis=2), 1)
    shares = torch.tensor(points_to_barycentric(triangles[chosen], spots[chosen])).float().clamp_min(0)
    return faces[near[chosen]], shares / shares.sum(1, keepdim=True)


def _tie_to(fit: Hypothesis, mesh: Scan) -> Ties:
    body = load_body(hands=True)
    poses, betas, offsets, points = (
        torch.tensor(rows, dtype=torch.float32)
        for rows in (fit.poses, fit.betas, fit.offsets, mesh.points / fit.scale - fit.trans)
    )
    rotations = to_matrix(poses)
    skin = body.posed(rotations, betas, offsets).vertices
    normals, skin_normals = (
        _welded_normals(points, torch.tensor(mesh.faces)),
        vertex_normals(skin, body.faces),
    )
    # The mesh may be wound inside out.
    normals *= (normals * skin_normals[Neighbours(skin).query(points)[1][:, 0]]).sum().sign()
    corners, shares = _nearest_surface_points(points, normals, skin, body)
    ties = Ties(corners, shares, torch.zeros_like(points), torch.ones(len(points)) > 0, betas, offsets)
    lifts = ties.carrier(body).posed(rotations, betas, ties.carry(offsets)).offsets_to(points)
    exposed = (lifts.norm(dim=1) < ON_SKIN_M) & ((normals * ties.carry(skin_normals)).sum(1) > 0)
    return replace(ties, lifts_m=lifts, exposed=exposed)


def find_ties(name: str, mesh: Scan, joint_frames: np.ndarray | None) -> Ties:
    """On the CPU and with the shipped network, so that the link does not depend on who asks for it."""
    options, rng = Options(fingers=True), np.random.default_rng(0)
    rough = None if joint_frames is None else RoughPose.of(joint_frames)
    try:
        person = find_person(mesh, load_models(CPU), options, rng, rough).best_only()
    except OdinError as error:
        raise OdinError(f"{name} cannot be linked. {error}") from error
    points = EFFORTS[options.quality].detail_points
    fit = to_registration(add_offsets([add_fingers(person)], points)[0], points).best
    covered = float(np.mean(fit.distances < 2 * ON_SKIN_M * fit.scale))
    if fit.confidence < LEAST_CONFIDENCE or covered < LEAST_ON_SKIN:
        raise OdinError(
            f"{name} cannot be linked: it does not look like one whole person at rest. The fit's confidence "
            f"is {fit.confidence:.0%}, and {covered:.0%} of the body lies on the mesh."
        )
    return _tie_to(fit, mesh)


def cached_ties(
    name: str, mesh: Scan, joint_frames: np.ndarray | None, cache: Path, device: torch.device
) -> Ties:
    key = digest_of(np.array([FORMAT_VERSION, load_body().digest]), mesh.points, mesh.faces)
    path = cache / f"link-{key}.safetensors"
    if not path.exists():
        ties = find_ties(name, mesh, joint_frames)
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_whole(path) as file:
            file.write(save({field: rows.contiguous() for field, rows in vars(ties).items()}))
    try:
        return Ties(**load_file(path, str(device)))
    except (SafetensorError, TypeError) as error:
        raise OdinError(f"The cached link of {name} is damaged. Delete {path} and try again.") from error
