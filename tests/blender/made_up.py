"""Registrations with a known answer: the built-in body in a random shape and pose is its own scan."""

from types import SimpleNamespace

import numpy as np
import torch
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from odin_engine.body.asset import load_body, load_population
from odin_engine.body.skeleton import PART_NAMES
from odin_engine.schema.results import Hypothesis, Registration
from odin_engine.worker_tasks import body_arrays


def hypothesis(seed=0, fingers=False, scale=1.0, place=(0.3, -0.2, 1.0), bend=0.25, confidence=0.9):
    body, rng = load_body(fingers), np.random.default_rng(seed)
    poses = np.zeros((len(body.parents), 3))
    poses[:22] = rng.normal(0, bend, (22, 3))
    poses[0] = (Rotation.from_rotvec(poses[0]) * Rotation.from_euler("x", 90, degrees=True)).as_rotvec()
    betas = load_population()[seed]
    offsets = 0.004 * torch.sin(20 * body.template)
    posed = body.posed(torch.tensor(Rotation.from_rotvec(poses).as_matrix()).float(), betas, offsets)
    joints = scale * (posed.joints.double().numpy() + place)
    frames = np.tile(np.eye(4), (len(joints), 1, 1))
    frames[:, :3, :3], frames[:, :3, 3] = posed.turns, joints
    return Hypothesis(
        vertices=scale * (posed.vertices.double().numpy() + place),
        joints=joints,
        joint_frames=frames,
        rest_joints=scale * posed.rest_joints.numpy(),
        poses=poses,
        betas=betas.numpy(),
        offsets=offsets.numpy(),
        trans=np.array(place, float),
        scale=scale,
        confidence=confidence,
        part_confidence=np.linspace(0.3, 1, len(PART_NAMES)),
        distances=scale * np.linspace(0, 0.04, len(body.template)),
    )


class MadeUpEngine:
    def __init__(self):
        self.fits = [{}]
        """The arguments of each hypothesis that it answers with."""
        self.cut_triangles = []
        self.meanwhile = lambda request: None
        """Called while a job is under way."""
        self.requests = []
        self.notices = []

    def truth(self, index=0, fingers=False):
        return hypothesis(fingers=fingers, **self.fits[index])

    def job(self, request):
        self.requests.append(request)
        return SimpleNamespace(
            stage="Fitting",
            share=0.5,
            notices=self.notices,
            poll=lambda: self.answer(request),
            close=lambda: None,
        )

    def answer(self, request):
        self.meanwhile(request)
        if request.task == "body":
            return body_arrays(**request.options)
        fingers = request.options["fingers"]
        body = load_body(fingers)
        fits = tuple(self.truth(index, fingers) for index in range(len(self.fits)))
        result = Registration(
            body.name, body.digest, body.joint_names, body.faces.numpy(), fits, None, 0
        ).arrays()
        if request.options["skin"]:
            weights, joints = body.weights[cKDTree(fits[0].vertices).query(request.arrays["points"])[1]].topk(
                4
            )
            kept = ~np.isin(np.arange(len(request.arrays["faces"])), self.cut_triangles)
            result |= {"scan_joints": joints.numpy(), "scan_weights": weights.numpy(), "scan_face_kept": kept}
        return result | body_arrays(fingers)
