"""Registrations with a known answer: the built-in body in a random shape and pose is its own scan."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from odin_engine import worker_tasks
from odin_engine.body.asset import load_body, load_population
from odin_engine.body.skeleton import PART_NAMES
from odin_engine.schema.binding import Binding, Character, Scenery
from odin_engine.schema.results import Hypothesis, Registration
from odin_engine.worker_tasks import body_arrays


def hypothesis(
    seed=0, fingers=False, scale=1.0, place=(0.3, -0.2, 1.0), bend=0.25, confidence=0.9, parts=None
):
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
        part_confidence=np.array(parts or [confidence] * len(PART_NAMES)),
        distances=scale * np.linspace(0, 0.04, len(body.template)),
    )


class MadeUpEngine:
    def __init__(self):
        self.fits = [{}]
        """The arguments of each hypothesis that it answers with."""
        self.others = []
        """The same for each further person that a registration finds."""
        self.cut_triangles = []
        self.rebuilds = False
        self.turned_triangles = []
        """Whether it patches the holes that cutting leaves."""
        self.correction = 0.0
        """How far, in metres, the rest pose lies from the one that skins to the scan."""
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
        if request.task == "load_result":
            return worker_tasks.load_result({}, request.options, None)
        fingers = request.options["fingers"]
        body = load_body(fingers)
        people = [[self.truth(index, fingers) for index in range(len(self.fits))]]
        people += [[hypothesis(fingers=fingers, **fit)] for fit in self.others if request.task == "register"]
        result = {"people": np.array(len(people))}
        for number, fits in enumerate(people, 1):
            found = Registration(body.name, body.digest, body.joint_names, body.faces.numpy(), fits, None, 0)
            found = (
                replace(found, binding=self.binding(request.arrays, fits[0], body))
                if request.options["skin"]
                else found
            )
            result |= {
                (f"person{number}_" if number > 1 else "") + key: rows for key, rows in found.arrays().items()
            }
        return result | body_arrays(fingers)

    def binding(self, arrays, fit, body):
        """Each point takes the weights of the nearest vertex, and rests where skinning gives it back."""
        points, faces, numbers = arrays["points"], arrays["faces"], np.arange(len(arrays["points"]))
        weights, joints = (
            each.numpy() for each in body.weights[cKDTree(fit.vertices).query(points)[1]].topk(4)
        )
        weights = weights.astype(float) / weights.sum(1, keepdims=True, dtype=float)
        turns = fit.joint_frames[:, :3, :3]
        shifts = fit.joints - fit.joints[0] - np.einsum("jab,jb->ja", turns, fit.rest_joints)
        blend = np.einsum("nk,nkab->nab", weights, np.concatenate([turns, shifts[..., None]], 2)[joints])
        rest = np.linalg.solve(blend[..., :3], (points - fit.joints[0] - blend[..., 3])[..., None])[..., 0]
        own = ~arrays.get("marked_scenery", np.zeros(len(points), bool))
        kept = own[faces].all(1) & ~np.isin(np.arange(len(faces)), self.cut_triangles)
        faces = faces.copy()
        faces[self.turned_triangles] = faces[self.turned_triangles, ::-1]
        correction = self.correction * np.sin(20 * rest[own] / fit.scale) * fit.scale
        character = Character(
            rest=rest[own] - correction,
            correction=correction,
            joints=joints[own],
            weights=weights[own],
            faces=(np.cumsum(own) - 1)[faces[kept]],
            source=numbers[own],
            face_source=np.flatnonzero(kept),
            donor=numbers[own],
            colours=arrays["colours"][own] if "colours" in arrays else None,
        )
        if self.rebuilds:
            character = with_patches(character, (np.cumsum(own) - 1)[faces[self.cut_triangles]])
        still = np.flatnonzero(~own[faces].any(1))
        scenery = Scenery(
            points[~own], (np.cumsum(~own) - 1)[faces[still]], numbers[~own], still, numbers[~own]
        )
        return Binding(joints, weights, rest, faces[kept], kept, character, scenery)


def with_patches(character, holes):
    """A fan of three faces about a new vertex in each hole, which takes after the hole's first corner."""
    middles, firsts = len(character.rest) + np.arange(len(holes)), holes[:, 0]
    fans = np.stack([holes, np.roll(holes, -1, 1), np.repeat(middles[:, None], 3, 1)], 2).reshape(-1, 3)
    added = {
        "rest": character.rest[holes].mean(1),
        "faces": fans,
        "source": np.full(len(holes), -1),
        "face_source": np.full(len(fans), -1),
    } | {name: getattr(character, name)[firsts] for name in ("correction", "joints", "weights", "donor")}
    if character.colours is not None:
        added["colours"] = character.colours[holes].mean(1)
    return replace(character, **{key: np.concatenate([getattr(character, key), added[key]]) for key in added})
