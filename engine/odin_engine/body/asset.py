"""The built-in body, which `odin build-body` derives from MakeHuman."""

from functools import cache
from hashlib import sha256
from pathlib import Path

import torch
from safetensors.torch import load_file

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_IN_SMPLH, SMPL_NAMES, SMPL_PARENTS, SMPLH_NAMES, SMPLH_PARENTS
from odin_engine.geometry.mesh import triangulate, vertex_areas

ASSETS = Path(__file__).resolve().parents[1] / "assets"
BODY_FILE = ASSETS / "body.safetensors"
CPU = torch.device("cpu")


def _smpl_joint_of(name: str) -> int:
    """Which of SMPL's 24 joints carries the skin of one of SMPL-H's."""
    if name in SMPL_NAMES:
        return SMPL_NAMES.index(name)
    side, finger = name.split("_")
    return SMPL_NAMES.index(f"{side}_wrist" if finger.startswith("thumb") else f"{side}_hand")


def load_body(hands: bool = False, device: torch.device = CPU) -> BodyModel:
    """The body with SMPL's 24 joints, or with SMPL-H's 52."""
    # The cache would take each way of passing the arguments for another body.
    return _load_body(hands, device)


@cache
def _load_body(hands: bool, device: torch.device) -> BodyModel:
    stored = load_file(BODY_FILE, str(device))
    template, directions = stored["template"], stored["shape_directions"].float()
    weights = stored["weights"].float()
    weights = weights / weights.sum(1, keepdim=True)
    regressor = stored["joint_regressor"].float()
    regressor = regressor / regressor.sum(1, keepdim=True)
    if not hands:
        owners = [_smpl_joint_of(name) for name in SMPLH_NAMES]
        weights = weights @ torch.eye(len(SMPL_NAMES), device=device)[owners]
        regressor = regressor[SMPL_IN_SMPLH]
    quads = stored["quads"].long()
    faces = triangulate(quads)
    return BodyModel(
        name="odin",
        digest=sha256(BODY_FILE.read_bytes()).hexdigest()[:16],
        joint_names=SMPLH_NAMES if hands else SMPL_NAMES,
        parents=SMPLH_PARENTS if hands else SMPL_PARENTS,
        template=template,
        shape_directions=directions,
        pose_directions=None,
        weights=weights,
        areas=vertex_areas(template, faces) * stored["exposed"],
        joint_regressor=regressor,
        joint_template=regressor @ template,
        joint_directions=(regressor @ directions.flatten(1)).unflatten(1, (3, -1)),
        faces=faces,
        quads=quads,
        uvs=stored["uvs"],
        quad_uvs=stored["quad_uvs"].long(),
    )


@cache
def load_population() -> torch.Tensor:
    """The betas of some of the people that the shape space was made from, one to a row."""
    return load_file(BODY_FILE)["population"].float()
