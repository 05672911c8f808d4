"""The person's true size, where the caller knows the unit or the height."""

from odin_engine.errors import OdinError
from odin_engine.fitting.known import Known
from odin_engine.registration.models import Models
from odin_engine.registration.options import HUMAN_HEIGHTS_M, METRES_PER_UNIT, Options


def known_from(options: Options, size: float, models: Models) -> Known:
    """What the options fix, for a working frame whose unit is `size` of the scan's."""
    if options.unit is None:
        return Known(models.prior, height_m=options.height_m)
    metres = size * METRES_PER_UNIT[options.unit]
    heights = models.body.template[:, 1]
    height = metres * float(heights.max() - heights.min())
    if not HUMAN_HEIGHTS_M[0] <= height <= HUMAN_HEIGHTS_M[1]:
        raise OdinError(
            f"If the scan's unit were {options.unit}, the person would be {height:.3g} m tall. Check the unit."
        )
    return Known(models.prior, scale=1 / metres)
