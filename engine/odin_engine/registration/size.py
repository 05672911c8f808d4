"""The person's true size, where the caller knows the unit or the height, or the unit can be told."""

from odin_engine.errors import OdinError
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.known import Known
from odin_engine.registration.models import Models
from odin_engine.registration.options import HUMAN_HEIGHTS_M, METRES_PER_UNIT, Options

GUESSED_UNITS = ("m", "cm", "mm")
GUESSED_HEIGHTS_M = (1.2, 2.3)
"""Narrow enough that neither a scan in inches nor one scaled to a height of 1 passes for one of those."""


def guess_unit(fit: Fit, size: float, models: Models) -> str | None:
    """The unit in which the first fit is of a person's height, if there is one."""
    heights = models.body.shaped(fit.betas[0])[0][:, 1]
    height = size * float(fit.scale[0] * (heights.max() - heights.min()))
    low, high = GUESSED_HEIGHTS_M
    return next((unit for unit in GUESSED_UNITS if low <= height * METRES_PER_UNIT[unit] <= high), None)


def known_from(options: Options, size: float, models: Models) -> Known:
    """What the options fix, for a working frame whose unit is `size` of the scan's."""
    if options.unit is None:
        return Known(models.prior, height_m=options.height_m)
    metres = size * METRES_PER_UNIT[options.unit]
    heights = models.body.template[:, 1]
    height = metres * float(heights.max() - heights.min())
    if not HUMAN_HEIGHTS_M[0] <= height <= HUMAN_HEIGHTS_M[1]:
        raise OdinError(f"In {options.unit}, the scan's person would be {height:.3g} m tall. Check the unit.")
    return Known(models.prior, scale=1 / metres)
