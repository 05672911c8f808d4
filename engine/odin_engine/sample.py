"""A made-up scan, to try the product on."""

import numpy as np
import torch
from trimesh.remesh import subdivide

from odin_engine.body.angles import limits, to_rotations
from odin_engine.body.asset import load_body, load_population
from odin_engine.body.postures import ARMS, LEGS, RELAXED_CURL, hand, on_both_sides
from odin_engine.geometry.up_axis import Z_UP_FROM
from odin_engine.scan import Scan

SAMPLE_ARMS = ("on the hips", "overhead", "on guard", "A", "reaching")
SCANNER_NOISE_M = 0.0003
"""So that no vertex lies exactly on the body that is fitted to it."""


def sample_scan(seed: int = 0) -> Scan:
    """A posed person as an unordered triangle mesh, in metres, Z up, standing on the origin."""
    rng, body = np.random.default_rng(seed), load_body(hands=True)
    names = body.joint_names
    angles = on_both_sides(LEGS["astride"] | hand(RELAXED_CURL), names) * 0.6
    for side, arm in zip(("left", "right"), np.roll(SAMPLE_ARMS, -seed), strict=False):
        angles += on_both_sides(ARMS[arm], names) * torch.tensor([[side in name] for name in names])
    angles[1:22] += torch.tensor(rng.normal(0, 0.04, (21, 3)))
    population = load_population()
    adults = population[population[:, 0] > 0]
    betas = adults[rng.integers(len(adults), size=3)].mean(0)
    posed = body.posed(to_rotations(angles.clamp(*limits(names, angles.device)), names), betas)

    points, faces = subdivide(Z_UP_FROM["Y"].apply(posed.vertices.numpy()), body.faces.numpy())[:2]
    points = points + rng.normal(0, SCANNER_NOISE_M, points.shape) - [0, 0, points[:, 2].min()]
    order = rng.permutation(len(points))
    return Scan(points[order], np.argsort(order)[faces])
