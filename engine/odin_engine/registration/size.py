"""The person's true size, where the caller knows the unit or the height, or the unit can be told."""

from collections.abc import Sequence

import numpy as np

from odin_engine.errors import OdinError
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.known import Known
from odin_engine.registration.models import Models
from odin_engine.schema.options import HUMAN_HEIGHTS_M, METRES_PER_UNIT, Options

GUESSED_UNITS = ("m", "cm", "mm")
GUESSED_HEIGHTS_M = (1.2, 2.3)
"""Narrow enough that neither a scan in inches nor one scaled to a height of 1 passes for one of those."""


def guess_unit(fit: Fit, size: float, models: Models) -> str | None:
    """The unit in which the first fit is of a person's height, if there is one."""
    heights = models.body.shaped(fit.betas[0])[0][:, 1]
    height = size * float(fit.scale[0] * (heights.max() - heights.min()))
    low, high = GUESSED_HEIGHTS_M
    return next((unit for unit in GUESSED_UNITS if low <= height * METRES_PER_UNIT[unit] <= high), None)


def mean_height_m(models: Models) -> float:
    heights = models.body.template[:, 1]
    return float(heights.max() - heights.min())


def check_size(options: Options, size: float, models: Models) -> None:
    """Refuse a unit in which a working frame of `size` scan units cannot hold a person."""
    if options.unit is None:
        return
    height = size * METRES_PER_UNIT[options.unit] * mean_height_m(models)
    if not HUMAN_HEIGHTS_M[0] <= height <= HUMAN_HEIGHTS_M[1]:
        raise OdinError(f"In {options.unit}, the scan's person would be {height:.3g} m tall. Check the unit.")


def known_from(options: Options, sizes: Sequence[float], models: Models) -> Known:
    """What the options fix, for working frames whose units are `sizes` of their scans'."""
    if options.unit is None:
        return Known(models.prior, height_m=options.height_m)
    # An object of no human size is still fitted, to learn whether the person is elsewhere in the scan.
    metres = np.multiply(sizes, METRES_PER_UNIT[options.unit])
    metres = metres.clip(*np.divide(HUMAN_HEIGHTS_M, mean_height_m(models)))
    return Known(models.prior, scale=models.body.template.new_tensor(1 / metres))
