"""Bodies that are not MakeHuman's, since whatever the shape space lacks would otherwise pass for clothes."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import normalize

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import opposites
from odin_engine.training.registration.outfits import Tailor

_RATES = (9, 18, 36)
"""Radians a metre: waves about as long as the trunk, as a belly and as a muscle."""
_HEIGHTS_M = (0.007, 0.005, 0.003)
"""Of the waves at each rate, on the boldest body."""
_JOINT_SPREAD_M = 0.009
"""About how far two riggers differ on where a joint is."""


def stranger(body: BodyModel, tailor: Tailor, rng: np.random.Generator) -> BodyModel:
    """The body sculpted and rigged by another hand: symmetric, with other flesh, joints and weights."""
    template, boldness = tailor.template, rng.random()
    folded = np.hstack([np.hypot(template[:, :1], 0.02), template[:, 1:]]).astype("f4")

    def waves(rate: float) -> np.ndarray:
        rates, phases = rng.normal(0, rate, (3, 8)).astype("f4"), rng.uniform(0, 7, 8).astype("f4")
        return np.sin(folded @ rates + phases).sum(1, keepdims=True) / 2

    # Fingers, toes and faces are too small for such waves, and the trunk differs most.
    height, reach = template[:, 1:2], abs(template[:, :1])
    room = np.interp(height, (-0.9, -0.2, 0.45, 0.6), (0.2, 1, 1, 0.4)) * np.interp(
        reach, (0.2, 0.7), (1, 0.15)
    )
    flesh = sum(height_m * waves(rate) for rate, height_m in zip(_RATES, _HEIGHTS_M, strict=True))
    slide = 0.005 * np.hstack(
        [waves(_RATES[0]) * np.tanh(20 * template[:, :1]), waves(_RATES[0]), waves(_RATES[0])]
    )
    # From a sculptor's deep creases to a scanner's blur.
    detail = ((template - tailor.smoothed(template, rng.integers(2, 12))) * tailor.normals).sum(
        1, keepdims=True
    )
    relief = rng.uniform(-1, 0.7) * (detail - tailor.smoothed(detail, 6))
    change = boldness * (room * flesh * tailor.normals + slide) + relief * tailor.normals

    moves = rng.normal(0, _JOINT_SPREAD_M * boldness, body.joint_template.shape)
    moves = (moves + moves[opposites(body.joint_names)] * (-1, 1, 1)) / 2**0.5
    moves[abs(body.joint_template[:, 0].numpy()) > 0.7] = 0
    return replace(
        body,
        template=body.template + torch.tensor(change, dtype=torch.float32),
        joint_template=body.joint_template + torch.tensor(moves, dtype=torch.float32),
        weights=normalize(body.weights ** rng.uniform(0.7, 1.8), p=1, dim=1),
    )
