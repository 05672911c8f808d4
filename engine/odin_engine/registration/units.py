"""The person's true size, where the caller knows the unit or the height, or the unit can be told."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from odin_engine.errors import OdinError
from odin_engine.fitting.stage import Priors
from odin_engine.registration.fit.scoring import FittedPerson
from odin_engine.registration.models import Models
from odin_engine.registration.predict.prediction import Prediction
from odin_engine.schema.options import HUMAN_HEIGHTS_M, METRES_PER_UNIT, Options

GUESSED_UNITS = ("m", "cm", "mm")
GUESSED_HEIGHTS_M = (1.2, 2.3)
"""Narrow enough that neither a scan in inches nor one scaled to a height of 1 passes for one of those."""


def guess_unit(person: FittedPerson) -> str | None:
    """The unit in which the best fit is of a person's height, if there is one."""
    heights = person.body.shaped(person.fits.betas[0])[0][:, 1]
    height = person.prediction.candidate.size * float(person.fits.scale[0] * (heights.max() - heights.min()))
    low, high = GUESSED_HEIGHTS_M
    return next((unit for unit in GUESSED_UNITS if low <= height * METRES_PER_UNIT[unit] <= high), None)


def _mean_height_m(models: Models) -> float:
    heights = models.body.template[:, 1]
    return float(heights.max() - heights.min())


def check_unit(person: FittedPerson, models: Models, options: Options) -> None:
    """Refuse a unit in which the person would be of no human size."""
    if options.unit is None:
        return
    height = person.prediction.candidate.size * METRES_PER_UNIT[options.unit] * _mean_height_m(models)
    if not HUMAN_HEIGHTS_M[0] <= height <= HUMAN_HEIGHTS_M[1]:
        raise OdinError(f"In {options.unit}, the scan's person would be {height:.3g} m tall. Check the unit.")


def priors_for(predictions: Sequence[Prediction], models: Models, options: Options) -> Priors:
    """The pose prior, and what the options fix of each prediction's size. Pins come only with a lone scan."""
    priors = Priors(models.prior, pins=predictions[0].candidate.pins())
    if options.unit is None:
        return replace(priors, height_m=options.height_m)
    # An object of no human size is still fitted, to learn whether the person is elsewhere in the scan.
    metres = np.multiply([one.candidate.size for one in predictions], METRES_PER_UNIT[options.unit])
    metres = metres.clip(*np.divide(HUMAN_HEIGHTS_M, _mean_height_m(models)))
    return replace(priors, scale=models.body.template.new_tensor(1 / metres))
