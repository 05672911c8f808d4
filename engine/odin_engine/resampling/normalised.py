"""A scan's points, made ready for the network."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.geometry.sampling import distinct
from odin_engine.resampling.patches import curve_order

FEWEST_POINTS = 32
"""Two neighbourhoods: with fewer, there is no surface to tell from the noise."""


@dataclass(frozen=True)
class NormalisedCloud:
    """A scan's distinct points in curve order, centred and scaled so that float32 serves."""

    points: Float[Tensor, "distinct 3"]
    first_in_scan: Int[np.ndarray, " distinct"]
    """Where the scan first has each point."""
    index_of_point: Int[Tensor, " points"]
    """Where each of the scan's points is among these."""
    centre: Float[np.ndarray, " 3"]
    size: float

    @staticmethod
    def of(given: Float[np.ndarray, "points 3"], device: torch.device) -> "NormalisedCloud":
        _check_enough(len(given))
        centre = np.median(given, axis=0).astype(np.float64)
        size = float(np.abs(given - centre).mean()) or 1.0
        scaled = ((given - centre) / size).astype(np.float32)
        first, inverse = distinct(scaled)
        _check_enough(len(first))
        points = torch.from_numpy(scaled[first]).to(device)
        # Squashed, so that far strays do not use up the curve's resolution.
        order = curve_order(points.asinh())
        index_of_point = order.argsort()[torch.from_numpy(inverse).to(device)]
        return NormalisedCloud(points[order], first[order.cpu().numpy()], index_of_point, centre, size)


def _check_enough(count: int) -> None:
    if count < FEWEST_POINTS:
        raise OdinError(f"Resampling needs at least {FEWEST_POINTS} distinct points, and there are {count}.")
