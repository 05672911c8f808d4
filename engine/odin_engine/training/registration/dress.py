"""People as scanners meet them: any build, in clothes, hair and shoes."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.spatial import cKDTree

from odin_engine.body.angles import to_rotations
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.training.registration.cloud import Cloud, unit
from odin_engine.training.registration.garments import Garments
from odin_engine.training.registration.people import People, people_of

POINTS_PER_M2 = 2800
STANDARD_HEIGHT_M = 1.7
CARTOON_SHARE = 0.07
_Y = np.eye(3)[1]


@dataclass(frozen=True)
class Person:
    """Scaled to the standard height, so that clothes and props suit children too."""

    skin: Float[np.ndarray, "verts 3"]
    joints: Float[np.ndarray, "joints 3"]
    turns: Float[np.ndarray, "joints 3 3"]
    vertex_turns: Float[np.ndarray, "verts 3 3"]
    leg_vertices: Int[np.ndarray, " legs"]
    outside: Cloud


class Wardrobe:
    def __init__(self, people: People | None = None, garments: Garments | None = None) -> None:
        self.garments = garments
        self.people = people or people_of()
        self.body = body = self.people.body
        self.rest = body.template.numpy()
        self.at = dict(zip(body.joint_names, body.joint_template.numpy(), strict=True))
        # Cloth does not follow nostrils and toes, so it is lifted along smoothed normals.
        normals = (vertex_normals(body.template, body.faces) * body.areas[:, None]).numpy()
        near = cKDTree(self.rest).query(self.rest, 24)[1]
        self.normals = (normals[near].sum(1) / (body.areas.numpy()[near].sum(1) + 1e-9)[:, None]).astype("f4")
        rng = np.random.default_rng(0)
        self.swells, self.folds = (
            np.sin(rng.normal(0, rate, (64, 3)) @ self.rest.T + rng.uniform(0, 7, (64, 1))).astype("f4")
            for rate in (7, 35)
        )
        self.leg_vertices = np.flatnonzero(self.rest[:, 1] < self.at["pelvis"][1])
        self.faces = body.faces[(body.areas[body.faces] > 0).all(1)].numpy()
        self.face_areas = np.linalg.norm(face_normals(self.rest[self.faces]), axis=1) / 2

    def waves(self, bank: Float[np.ndarray, "waves verts"], rng: np.random.Generator) -> np.ndarray:
        """A random field over the body, of about unit spread."""
        return bank[rng.integers(len(bank), size=4)].sum(0) * 0.7

    def thickness_m(self, rng: np.random.Generator) -> Float[np.ndarray, " verts"]:
        x, y, z = self.rest.T
        waist, neck, ankle = self.at["pelvis"][1], self.at["neck"][1], self.at["left_ankle"][1]

        def past(value: np.ndarray, edge: float) -> np.ndarray:
            return ((value - edge) * 50 + 0.5).clip(0, 1)

        def bulk() -> float:
            return min(0.003 + rng.exponential(0.011), 0.06)

        cuff = rng.choice([0.18, 0.33, 0.5, 0.64, 0.66])
        top = past(y, waist + rng.uniform(-0.18, 0.1)) * past(-y, -neck - 0.02) * past(-abs(x), -cuff)
        hem = rng.choice([ankle, ankle, ankle, -0.45, -0.25])
        trousers = past(-y, -waist - 0.05) * past(y, hem) * (1 + rng.uniform(0, 1.2) * -y.clip(max=0))
        cloth = np.maximum(top * bulk(), trousers * bulk())
        if self.garments is not None and len(self.garments.suits) and rng.random() < 0.5:
            # Real clothes are looser than MakeHuman's.
            cloth = rng.choice(self.garments.suits) * rng.uniform(0.7, 2)
        cloth *= (1 + 0.35 * self.waves(self.swells, rng) + 0.25 * self.waves(self.folds, rng)).clip(0.1)
        shoes = past(-y, -ankle - rng.uniform(0, 0.2) ** 2 * 5) * rng.uniform(0, 0.022)
        hair = past(y - 0.9 * z, neck + 0.06) * past(y, neck + 0.02) * 1.3 * bulk()
        if self.garments is not None:
            shoes, hair = (
                rng.choice(made) * rng.uniform(0.6, 1.3) if len(made) and rng.random() < 0.5 else generated
                for made, generated in ((self.garments.shoes, shoes), (self.garments.headwear, hair))
            )
        return np.maximum(np.maximum(cloth, shoes), hair)

    def cartoon(self, betas: torch.Tensor, rng: np.random.Generator) -> Float[np.ndarray, "verts 3"]:
        """Offsets that make the head huge, blocky and faceless, and the feet big."""
        rest, joints = (rows.numpy() for rows in self.body.shaped(betas))
        head, weights = self.body.joint_names.index("head"), self.body.weights.numpy()
        skull = rest[weights[:, head] > 0.9]
        middle, half = (skull.max(0) + skull.min(0)) / 2, np.ptp(skull, axis=0) / 2
        radii = np.linalg.norm((rest - middle) / half, rng.uniform(2, 5), axis=1, keepdims=True)
        smooth = middle + (rest - middle) / radii ** rng.uniform(0, 0.9)
        chin = joints[head] - (0, 0.4 * half[1], 0)
        grown = chin + (smooth - chin) * rng.uniform(1, 2.7) * rng.uniform(0.9, 1.15, 3)
        offsets = weights[:, [head]] * (grown - rest)
        growth = rng.uniform(-0.2, 0.7, 3)
        for ankle, foot in ((7, 10), (8, 11)):
            offsets += weights[:, [ankle, foot]].sum(1, keepdims=True) * (rest - joints[ankle]) * growth
        return offsets

    def person(
        self,
        angles: Float[torch.Tensor, "joints 3"],
        rng: np.random.Generator,
        up: Float[np.ndarray, " 3"] = _Y,
    ) -> Person:
        population = self.people.betas
        first, second = population[rng.integers(len(population), size=2)]
        # Mostly between two people, since the population is rich in caricatures.
        betas = first.lerp(second, rng.uniform(0, 0.5))
        # Bodies that the shape space does not hold.
        warp = np.stack([self.waves(self.swells, rng) for _ in range(3)], 1) * rng.uniform(0, 0.006)
        warp += self.normals * (self.waves(self.swells, rng) * rng.uniform(0, 0.004))[:, None]
        if rng.random() < CARTOON_SHARE:
            betas = first
            warp += self.cartoon(betas, rng)
        rotations = to_rotations(angles, self.body.joint_names)
        posed = self.body.posed(rotations, betas, torch.tensor(warp, dtype=torch.float32))
        tall = posed.rest_joints[[15, 7], 1]
        scale = float(0.85 * STANDARD_HEIGHT_M / (tall[0] - tall[1]))

        skin = outer = posed.vertices.numpy() * scale
        if rng.random() < 0.65:
            lift = torch.tensor(self.normals * self.thickness_m(rng)[:, None], dtype=torch.float32)
            lifted = rotate(posed.vertex_turns, lift).numpy()
            # Slack cloth rests on what faces up, and hangs below what faces down.
            outer = skin + lifted * (1 - rng.uniform(0, 0.8) * (unit(lifted) @ up))[:, None].astype("f4")
        # Drawn by resting area and then by stretch, which is cheaper than measuring every face.
        count = int(POINTS_PER_M2 * self.face_areas.sum())
        drawn = pick_by_weight(self.face_areas, count, rng)
        corners = outer[self.faces[drawn]]
        normals = face_normals(corners)
        stretch = (np.linalg.norm(normals, axis=1) / self.face_areas[drawn]).clip(max=16)
        kept = pick_by_weight(stretch, count, rng)
        outside = Cloud(points_in(corners[kept], rng), unit(normals[kept]), self.faces[drawn[kept], 0])
        joints, turns = posed.joints.numpy() * scale, posed.turns.numpy()
        return Person(skin, joints, turns, posed.vertex_turns.numpy(), self.leg_vertices, outside)
