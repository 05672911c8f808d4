"""From evidence to the chance that a fit, or one part of it, is right."""

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.registration.evidence import Evidence


def confidence(evidence: Evidence, agreement: Float[Tensor, "fits parts"]) -> Float[Tensor, " fits"]:
    return torch.sigmoid(14 * (evidence.explained - 0.72) + 2 * (agreement.mean(1) - 0.5))


def part_confidence(
    evidence: Evidence, agreement: Float[Tensor, "fits parts"]
) -> Float[Tensor, "fits parts"]:
    return torch.sigmoid(
        8 * (evidence.part_explained - 0.7) + 4 * (evidence.part_covered - 0.5) + 2 * (agreement - 0.5)
    )
