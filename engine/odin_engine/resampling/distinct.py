"""A scan's points, made ready for the network."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odin_engine.errors import OdinError
from odin_engine.resampling.patches import curve_order
from odin_engine.scan import Scan

FEWEST_POINTS = 32


@dataclass(frozen=True)
class Distinct:
    """A scan's distinct points in curve order, centred and scaled so that float32 serves."""

    points: Float[Tensor, "distinct 3"]
    source_of: Int[np.ndarray, " distinct"]
    place_of: Int[Tensor, " points"]
    centre: Float[np.ndarray, " 3"]
    size: float

    @staticmethod
    def of(scan: Scan, device: torch.device) -> "Distinct":
        check_enough(len(scan.points))
        centre = np.median(scan.points, axis=0).astype(np.float64)
        size = float(np.abs(scan.points - centre).mean()) or 1.0
        scaled = ((scan.points - centre) / size).astype(np.float32)
        distinct, first, inverse = np.unique(scaled, axis=0, return_index=True, return_inverse=True)
        check_enough(len(distinct))
        points = torch.from_numpy(distinct).to(device)
        # Squashed, so that far strays do not use up the curve's resolution.
        order = curve_order(points.asinh())
        place_of = order.argsort()[torch.from_numpy(inverse.ravel()).to(device)]
        return Distinct(points[order], first[order.cpu().numpy()], place_of, centre, size)


def check_enough(count: int) -> None:
    if count < FEWEST_POINTS:
        raise OdinError(f"Resampling needs at least {FEWEST_POINTS} distinct points, and there are {count}.")
