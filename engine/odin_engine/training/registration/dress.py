"""People as scanners meet them: any build, in clothes, hair and shoes."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int

from odin_engine.body.angles import to_rotations
from odin_engine.body.model import BodyModel
from odin_engine.geometry.rotations import rotate
from odin_engine.geometry.sampling import face_normals, pick_by_weight, points_in
from odin_engine.geometry.vectors import unit
from odin_engine.training.registration.cloud import LabelledCloud
from odin_engine.training.registration.garments import Garments
from odin_engine.training.registration.outfits import Tailor
from odin_engine.training.registration.people import People, people_of

POINTS_PER_M2 = 2800
"""About 5,000 on a person, so that one side of them still has the 2,048 that the denoiser takes."""
_HEAD_TO_ANKLE_M = 0.85 * 1.7
"""Between those joints, in a person 1.7 m high."""
_CARTOON_SHARE = 0.07
"""Of the people: enough to find a game character's huge head, and too few to expect one."""
_BROAD_TRAITS = 4
"""The leading betas, which hold size, age, sex and weight."""
_Y = np.eye(3)[1]


@dataclass(frozen=True)
class SyntheticPerson:
    """Scaled to the standard height, so that clothes and props suit children too."""

    skin: Float[np.ndarray, "verts 3"]
    joints: Float[np.ndarray, "joints 3"]
    turns: Float[np.ndarray, "joints 3 3"]
    vertex_turns: Float[np.ndarray, "verts 3 3"]
    leg_vertices: Int[np.ndarray, " legs"]
    outside: LabelledCloud
    betas: Float[torch.Tensor, " betas"]
    scale: float


def _creased(cloud: LabelledCloud, rng: np.random.Generator) -> LabelledCloud:
    """With creases finer than the mesh, a few centimetres apart, where there is cloth with room for them."""
    rates = rng.normal(0, rng.uniform(40, 110), (3, 6))
    phases = cloud.points @ rates + 2 * np.sin(cloud.points @ rng.normal(0, 12, (3, 6)))
    heights_m = (0.15 * cloud.depths).clip(0, rng.uniform(0, 0.0025))[:, None]
    rises, slopes = heights_m * np.sin(phases).sum(1, keepdims=True), heights_m * np.cos(phases) @ rates.T
    slopes -= cloud.normals * np.einsum("ni,ni->n", slopes, cloud.normals)[:, None]
    points = cloud.points + rises * cloud.normals
    return LabelledCloud(points, unit(cloud.normals - slopes), cloud.sources, cloud.depths + rises[:, 0])


class Wardrobe:
    def __init__(self, people: People | None = None, garments: Garments | None = None) -> None:
        self.people = people or people_of()
        self.body = body = self.people.body
        self.tailor, self.rest = Tailor(body, garments), body.template.numpy()
        self.leg_vertices = np.flatnonzero(self.rest[:, 1] < self.tailor.at["pelvis"][1])
        self.faces = body.faces[(body.areas[body.faces] > 0).all(1)].numpy()
        self.face_areas = np.linalg.norm(face_normals(self.rest[self.faces]), axis=1) / 2

    def _warp(self, rest: Float[np.ndarray, "verts 3"], rng: np.random.Generator) -> np.ndarray:
        """Offsets to bodies that the shape space does not hold: real flesh, and smoothed models."""
        tailor = self.tailor
        warp = np.stack([tailor.waves(tailor.swells, rng) for _ in range(3)], 1) * rng.uniform(0, 0.006)
        swells, bulges = (tailor.waves(bank, rng) for bank in (tailor.swells, tailor.folds))
        warp += tailor.normals * (swells * rng.uniform(0, 0.004) + bulges * rng.uniform(0, 0.002))[:, None]
        return warp + (tailor.smoothed(rest, rng.integers(1, 4)) - rest) * (rng.random() < 0.3)

    def _cartoon(self, betas: torch.Tensor, rng: np.random.Generator) -> Float[np.ndarray, "verts 3"]:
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

    def _sampled(self, outer: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> LabelledCloud:
        # Drawn by resting area and then by stretch, which is cheaper than measuring every face.
        count = int(POINTS_PER_M2 * self.face_areas.sum())
        drawn = pick_by_weight(self.face_areas, count, rng)
        corners = outer[self.faces[drawn]]
        normals = face_normals(corners)
        stretch = (np.linalg.norm(normals, axis=1) / self.face_areas[drawn]).clip(max=16)
        kept = pick_by_weight(stretch, count, rng)
        faces = self.faces[drawn[kept]]
        return LabelledCloud(
            points_in(corners[kept], rng), unit(normals[kept]), faces[:, 0], depths[faces].mean(1)
        )

    def person(
        self,
        angles: Float[torch.Tensor, "joints 3"],
        rng: np.random.Generator,
        up: Float[np.ndarray, " 3"] = _Y,
        body: BodyModel | None = None,
    ) -> SyntheticPerson:
        """`body` stands in for the wardrobe's own, on the same mesh."""
        body, population = body or self.body, self.people.betas
        first, second = population[rng.integers(len(population), size=2)]
        is_cartoon = rng.random() < _CARTOON_SHARE
        # Mostly between two people, since the population is rich in caricatures.
        betas = first if is_cartoon else first.lerp(second, rng.uniform(0, 0.5))
        if rng.random() < 0.5:  # plainer still, in all but the broad traits
            betas = torch.cat([betas[:_BROAD_TRAITS], betas[_BROAD_TRAITS:] * rng.uniform(0.4, 0.9)])
        rest, rest_joints = (rows.numpy() for rows in body.shaped(betas))
        scale = float(_HEAD_TO_ANKLE_M / (rest_joints[15, 1] - rest_joints[7, 1]))
        warp = self._warp(rest, rng) + (self._cartoon(betas, rng) if is_cartoon else 0)
        rotations = to_rotations(angles, body.joint_names)
        posed = body.posed(rotations, betas, torch.tensor(warp, dtype=torch.float32))

        skin, turns = posed.vertices.numpy() * scale, posed.vertex_turns
        hanging, stiff = self.tailor.outfit(rest * scale, rng)
        # Slack cloth rests on what faces up, and hangs below what faces down.
        upward = np.einsum("vi,vi->v", up.astype("f4") @ turns.numpy(), self.tailor.normals)
        lift = (stiff + hanging * (1 - rng.uniform(0, 0.9) * upward)[:, None]).astype("f4")
        depths = np.einsum("vi,vi->v", lift, unit(self.tailor.normals))
        outside = self._sampled(skin + rotate(turns, torch.tensor(lift)).numpy(), depths, rng)
        if hanging.any() and rng.random() < 0.65:
            outside = _creased(outside, rng)
        joints = posed.joints.numpy() * scale
        return SyntheticPerson(
            skin, joints, posed.turns.numpy(), turns.numpy(), self.leg_vertices, outside, betas, scale
        )
