"""Fits of the built-in body, restated for the user's own model or mesh."""

from dataclasses import dataclass, replace

from jaxtyping import Float
from torch import Tensor

from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.known import Known
from odin_engine.registration.models import Models
from odin_engine.registration.person import Person
from odin_engine.registration.size import guess_unit, known_from
from odin_engine.schema.options import Options
from odin_engine.schema.results import Registration


@dataclass(frozen=True)
class Fitted:
    body: BodyModel
    fit: Fit
    offsets: Float[Tensor, "verts 3"]


def unit_of(fits: Fit, person: Person, models: Models, options: Options, earlier: Registration | None) -> str:
    """Guessed only for a user's model, whose betas other tools will read as a person's true size."""
    if earlier is not None:
        return earlier.unit
    guessing = options.body is not None and options.unit is None and options.height_m is None
    return (guess_unit(fits, person.figure.size, models) if guessing else options.unit) or ""


def restated(
    fitted: Fitted, person: Person, models: Models, options: Options, earlier: Registration | None
) -> Fitted:
    """A user's model keeps the shape and scale of an `earlier` registration of the person."""
    if (link := models.link) is None:
        return fitted
    names, size = fitted.body.joint_names, person.figure.size
    carrier, offsets = link.carriers[names != SMPL_NAMES], link.ties.carry(fitted.offsets)
    if link.transfer is None:
        return Fitted(carrier, fitted.fit, offsets)
    prior = models.prior_for(link.transfer.fitted_joints)
    if earlier is None:
        like, known = None, replace(known_from(options, [size], models), prior=prior)
    else:
        like, known = earlier.best, Known(prior, scale=offsets.new_tensor([earlier.best.scale / size]))
    places = fitted.fit.posed(carrier, offsets[None]).vertices[0]
    fit, offsets = link.transfer.solve(fitted.fit, names, places, person.target, known, like)
    return Fitted(link.transfer.model, fit, offsets)
