"""The colours of new points, and the scan's points that they stand for."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.sampling import face_normals, pick_by_weight
from odin_engine.resampling.normalised import NormalisedCloud
from odin_engine.scan import Scan

BLENDED = 3
"""Neighbours, as a triangle has corners."""
TEXELS_PER_POINT, MOST_TEXELS = 4, 8_000_000
"""Samples of a texture. The nearest of four to a point lies within a third of the points' spacing."""


def carry_attributes(
    scan: Scan,
    cloud: NormalisedCloud,
    in_scan: Int[np.ndarray, " inputs"],
    inputs: Float[Tensor, "inputs 3"],
    points: Float[Tensor, "points 3"],
) -> tuple[Int[np.ndarray, " points"], Float[np.ndarray, "points 3"] | None]:
    """Each new point's nearest in the scan, and its colour. `inputs` are where the scan's came to lie."""
    distance, near = Neighbours(inputs).query(points, BLENDED)
    sources = in_scan[near.cpu().numpy()]
    if scan.colours is None:
        return sources[:, 0], None
    if scan.texture and len(points) > len(inputs):
        return sources[:, 0], _texture_colours(scan, cloud, points)
    weights = torch.softmax(-2 * distance.clamp_min(1e-12).log(), 1).cpu().numpy()
    return sources[:, 0], np.einsum("nk,nki->ni", weights, scan.colours[sources]).clip(0, 1)


def _texture_colours(
    scan: Scan, cloud: NormalisedCloud, points: Float[Tensor, "points 3"]
) -> Float[np.ndarray, "points 3"] | None:
    """A texture has detail between the vertices, which a blend of their colours would lose."""
    rng, corners = np.random.default_rng(0), ((scan.points - cloud.centre) / cloud.size)[scan.faces]
    count = min(TEXELS_PER_POINT * len(points), MOST_TEXELS)
    faces = pick_by_weight(np.linalg.norm(face_normals(corners), axis=1), count, rng)
    barycentric = rng.dirichlet(np.ones(3), count)
    samples = points.new_tensor(np.einsum("nk,nki->ni", barycentric, corners[faces]))
    nearest = Neighbours(samples).query(points)[1][:, 0].cpu().numpy()
    return scan.colours_at(faces[nearest], barycentric[nearest])
