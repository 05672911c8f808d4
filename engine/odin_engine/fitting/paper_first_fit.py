"""The paper's way from ordered points to a first pose and shape, by smplfitter."""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import smplfitter.pt
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.body.angles import limits, to_angles
from odin_engine.body.model import BodyModel
from odin_engine.fitting.fit import Fit

BETAS = 12
"""About as many as a hundred landmarks can tell. Gauss-Newton fits the rest."""


def smpl_layout(body: BodyModel) -> dict[str, np.ndarray]:
    """The body under the names that SMPL's own files use."""
    correctives = body.template.new_zeros(*body.template.shape, 9 * (len(body.parents) - 1))
    tensors = {
        "v_template": body.template,
        "shapedirs": body.shape_directions,
        "posedirs": correctives if body.pose_directions is None else body.pose_directions,
        "weights": body.weights,
        "J_regressor": body.joint_regressor,
        "J_template": body.joint_template,
        "J_shapedirs": body.joint_directions,
        "f": body.faces,
    }
    tree = np.array([body.parents, range(len(body.parents))])
    return {key: value.cpu().numpy() for key, value in tensors.items()} | {"kintree_table": tree}


class PaperFirstFitter:
    def __init__(self, body: BodyModel, landmarks: Int[Tensor, " landmarks"]) -> None:
        self.body = body
        # smplfitter takes a body only as a file with SMPL's name.
        with TemporaryDirectory() as folder:
            layout = smpl_layout(body.subset(landmarks).leading(BETAS))
            Path(folder, "basicmodel_neutral_lbs_10_207_0_v1.1.0.pkl").write_bytes(pickle.dumps(layout))
            np.save(Path(folder, "kid_template.npy"), np.zeros((len(landmarks), 3)))
            model = smplfitter.pt.BodyModel("smpl", "neutral", model_root=folder)
        self.fitter = smplfitter.pt.BodyFitter(model).to(body.template.device)

    def __call__(self, ordered: Float[Tensor, "fits ordered 3"]) -> Fit:
        """`ordered` holds the landmarks and then the joints, of a person about 1.7 high."""
        body, joints = self.body, len(self.body.parents)
        found = self.fitter.fit(
            ordered[:, :-joints],
            ordered[:, -joints:],
            num_iter=2,
            beta_regularizer=0.01,
            beta_regularizer2=0.01,
            requested_keys=["relative_orientations"],
        )
        rotations = found["relative_orientations"]
        angles = to_angles(rotations, body.joint_names).clamp(*limits(body.joint_names, ordered.device))
        angles[:, 0] = 0
        betas = torch.nn.functional.pad(found["shape_betas"], (0, body.shape_directions.shape[2] - BETAS))
        return Fit(rotations[:, 0], angles, betas, torch.ones_like(betas[:, 0]), found["trans"])
