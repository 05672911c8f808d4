"""The fitted body in numpy, in the frame where binding works.

That frame has the pelvis at its origin, and is scaled so that the person is 1.7 m tall. Every length in this
package is in its metres.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from scipy.spatial import cKDTree

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import PART_NAMES, part_of
from odin_engine.geometry.vectors import dots, lengths
from odin_engine.rigging.blending import pose as moved
from odin_engine.rigging.skinning import Pose
from odin_engine.rigging.triangles import Edges, Faces, Points, normals_and_areas, quick_tree, unique_edges
from odin_engine.schema.results import Hypothesis

HEIGHT_M = 1.7
SIDES = ("left", "right")
LEGS_APART_M = 0.08
"""Wider than any seam, so that none is sewn from one leg to the other."""
FACE_M = 0.06
"""The face is what lies this far in front of the head's joint."""
DOUBTED = 0.2
"""A part of less confidence is a guess."""


def _parts(joint_names: tuple[str, ...], weights: np.ndarray) -> Int[np.ndarray, " verts"]:
    return np.array([part_of(name) for name in joint_names])[weights.argmax(1)]


@dataclass(frozen=True)
class FittedBody:
    origin: Float[np.ndarray, " 3"]
    size: float
    """A point of the scan is `origin + size * point`."""
    joint_names: tuple[str, ...]
    pose: Pose
    faces: Faces
    weights: Float[np.ndarray, "verts joints"]
    exposed: Bool[np.ndarray, " verts"]
    """False where no scanner can see, as in the mouth."""
    posed: Points
    """With the offsets, and so on the scan."""
    rest: Points
    bare_posed: Points
    """Without them, and so under the clothes."""
    bare_rest: Points
    distances: Float[np.ndarray, " verts"]
    """From `posed` to the scan."""
    doubted: Bool[np.ndarray, " verts"]
    """In parts that the fit put somewhere for want of evidence."""
    invented: Bool[np.ndarray, " verts"]
    """Skin that is known to be misplaced. It claims none of the scan, and the character takes it as it is."""

    @classmethod
    def of(cls, fit: Hypothesis, body: BodyModel) -> "FittedBody":
        betas = body.template.new_tensor(fit.betas)
        with torch.no_grad():
            bare = fit.scale * body.shaped(betas)[0].cpu().double().numpy()
        size = float(np.ptp(bare[:, 1])) / HEIGHT_M
        origin, weights = fit.joints[0], body.weights.cpu().numpy()
        pose = Pose(
            fit.joint_frames[:, :3, :3], (fit.joints - origin) / size, fit.rest_joints / size, body.parents
        )
        posed, offsets = (fit.vertices - origin) / size, fit.offsets * fit.scale / size
        lifts = np.einsum("nab,nb->na", np.tensordot(weights, pose.turns, 1), offsets)
        faces, exposed = body.faces.cpu().numpy(), (body.areas > 0).cpu().numpy()
        return cls(
            *(origin, size, body.joint_names, pose, faces, weights, exposed),
            posed=posed,
            rest=bare / size + offsets,
            bare_posed=posed - lifts,
            bare_rest=bare / size,
            distances=fit.distances / size,
            doubted=fit.part_confidence[_parts(body.joint_names, weights)] < DOUBTED,
            invented=np.zeros_like(exposed),
        )

    def reposed(self, pose: Pose) -> "FittedBody":
        change = np.tensordot(self.weights, pose.transforms - self.pose.transforms, 1)
        posed, bare_posed = (
            self.posed + moved(change, self.rest),
            self.bare_posed + moved(change, self.bare_rest),
        )
        return replace(self, pose=pose, posed=posed, bare_posed=bare_posed)

    def joint(self, name: str) -> int:
        return self.joint_names.index(name)

    def weight_below(self, *names: str) -> Float[np.ndarray, " verts"]:
        """The weight of these joints and of their descendants."""
        return self.weights @ np.any([self.pose.below(self.joint(name)) for name in names], 0)

    @cached_property
    def edges(self) -> Edges:
        return unique_edges(self.faces)

    @cached_property
    def rest_normals_and_areas(self) -> tuple[Points, Float[np.ndarray, " verts"]]:
        """Of the bare body, its hidden skin included."""
        return normals_and_areas(self.bare_rest, self.faces)

    @cached_property
    def normals(self) -> Points:
        return normals_and_areas(self.posed, self.faces)[0]

    @cached_property
    def areas(self) -> Float[np.ndarray, " verts"]:
        return self.rest_normals_and_areas[1] * self.exposed

    @cached_property
    def parts(self) -> Int[np.ndarray, " verts"]:
        return _parts(self.joint_names, self.weights)

    def in_part(self, word: str) -> Bool[np.ndarray, " verts"]:
        return np.array([word in name for name in PART_NAMES])[self.parts]

    @cached_property
    def hands(self) -> Bool[np.ndarray, "sides verts"]:
        return np.array([self.weight_below(f"{side}_wrist") > 0.5 for side in SIDES])

    @cached_property
    def feet(self) -> Bool[np.ndarray, "sides verts"]:
        """With their ankles."""
        return np.array([self.weight_below(f"{side}_ankle") > 0.2 for side in SIDES])

    @cached_property
    def between_legs(self) -> Bool[np.ndarray, " verts"]:
        """Skin that faces the body's middle at rest."""
        return self.rest_normals_and_areas[0][:, 0] * np.sign(self.bare_rest[:, 0]) < -0.5

    @cached_property
    def in_face(self) -> Bool[np.ndarray, " verts"]:
        return self.in_part("head") & (
            self.bare_rest[:, 2] > self.pose.rest_joints[self.joint("head"), 2] + FACE_M
        )

    @cached_property
    def bare_normals(self) -> Points:
        return normals_and_areas(self.bare_posed, self.faces)[0]

    @cached_property
    def _bare_skin(self) -> tuple[cKDTree, Int[np.ndarray, " exposed"]]:
        vertices = np.flatnonzero(self.exposed & ~self.invented)
        return quick_tree(self.bare_posed[vertices]), vertices

    def nearest_bare(self, points: Points) -> tuple[Float[np.ndarray, " points"], Int[np.ndarray, " points"]]:
        """How far each point lies outside the bare body, and the vertex nearest it."""
        (tree, vertices), normals = self._bare_skin, self.bare_normals
        vertex = vertices[tree.query(points, eps=0.1)[1]]
        away = points - self.bare_posed[vertex]
        height = dots(away, normals[vertex])
        # Within a quad of the body, being to one side of the vertex is no gap.
        aside = (lengths(away - height[:, None] * normals[vertex]) - 0.015).clip(0)
        return np.hypot(height.clip(0), aside), vertex

    def leg_sides(self, weights: Float[np.ndarray, "points joints"]) -> Float[np.ndarray, " points"]:
        """A further coordinate that sets the legs apart, as they nearly touch in the zero pose."""
        left, right = (self.pose.below(self.joint(f"{side}_hip")) for side in SIDES)
        return LEGS_APART_M / 2 * (weights @ (left.astype(float) - right))
