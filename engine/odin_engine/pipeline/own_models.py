"""What the options put in place of the built-in models: a pose prior, and the body that results are for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from odin_engine.body.asset import load_body
from odin_engine.body.model import BodyModel
from odin_engine.body.skeleton import SMPL_NAMES
from odin_engine.device import choose_device
from odin_engine.errors import OdinError
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.prior import PosePrior, load_prior
from odin_engine.fitting.stage import Priors
from odin_engine.registration.effort import EFFORTS
from odin_engine.registration.fit.scoring import FittedPerson
from odin_engine.registration.fit.undress import without_clothes
from odin_engine.registration.models import Models, load_models
from odin_engine.registration.results import to_registration
from odin_engine.registration.units import guess_unit, priors_for
from odin_engine.schema.options import Options, Pin
from odin_engine.schema.results import Registration

# Linking is imported where it is used, since a command that needs none would wait a tenth of a second for it.
if TYPE_CHECKING:
    from odin_engine.linking.link import Link


def _pose_prior(options: Options, joint_names: tuple[str, ...], device: torch.device) -> PosePrior:
    built_in = load_prior(joint_names, device)
    if options.vposer is None:
        return built_in
    from odin_engine.linking.vposer import VPoserPrior, load_vposer

    return VPoserPrior(load_vposer(Path(options.vposer), device), built_in)


def _link(options: Options, device: torch.device) -> "Link | None":
    if options.body is None and options.topology is None:
        return None
    from odin_engine.linking.link import link_for

    return link_for(options, device)


def models_for(options: Options) -> Models:
    models = load_models(choose_device(options.device), options.weights)
    return replace(models, prior=_pose_prior(options, models.body.joint_names, models.device))


@dataclass(frozen=True)
class OutputBody:
    """The built-in body does the registering. Results are for it, or for the user's model or mesh."""

    body: BodyModel
    link: "Link | None"
    options: Options

    @classmethod
    def of(cls, options: Options) -> "OutputBody":
        device = choose_device(options.device)
        link = _link(options, device)
        body = load_body(options.fingers, device) if link is None else link.body(options.fingers)
        return cls(body, link, options)

    @property
    def has_fingers(self) -> bool:
        """Whether they are asked for, and the body has them."""
        return self.options.fingers and self.body.joint_names != SMPL_NAMES

    def on_built_in(self, pins: Sequence[Pin]) -> list[Pin]:
        """With each vertex of this body replaced by the built-in body's nearest."""
        count = len(self.body.template)
        if wrong := [pin.vertex for pin in pins if pin.vertex is not None and not 0 <= pin.vertex < count]:
            raise OdinError(f"The body has no vertex {wrong[0]} to pin: it has {count:,}.")
        if self.link is None:
            return list(pins)
        nearest = self.link.ties.corners.take_along_dim(self.link.ties.shares.argmax(1, keepdim=True), 1)
        return [pin if pin.vertex is None else replace(pin, vertex=int(nearest[pin.vertex])) for pin in pins]

    def transfer(
        self, person: FittedPerson, models: Models, earlier: Registration | None = None
    ) -> Registration:
        """In a sequence, a user's model keeps the shape and scale of the `earlier` frame."""
        unit = self._unit(person) if earlier is None else earlier.unit
        if self.link is not None:
            person = self._linked(person, self.link, models, unit, earlier)
        return to_registration(person, EFFORTS[self.options.quality].detail_points, unit)

    def _unit(self, person: FittedPerson) -> str:
        """Guessed only for a user's model, whose betas other tools will read as a person's true size."""
        options = self.options
        guessing = options.body is not None and options.unit is None and options.height_m is None
        return (guess_unit(person) if guessing else options.unit) or ""

    def _linked(
        self, person: FittedPerson, link: "Link", models: Models, unit: str, earlier: Registration | None
    ) -> FittedPerson:
        assert person.offsets is not None
        prediction, names = person.prediction, person.body.joint_names
        carrier, offsets = link.carriers[names != SMPL_NAMES], [*map(link.ties.carry, person.offsets)]
        if link.transfer is None:
            return replace(person, body=carrier, offsets=torch.stack(offsets))

        prior = _pose_prior(self.options, link.transfer.fitted_joints, models.device)
        if earlier is None:
            sized = replace(self.options, unit=unit or None)
            like, priors = None, replace(priors_for([prediction], models, sized), pose=prior, pins=None)
        else:
            scale = person.offsets.new_tensor([earlier.best.scale / prediction.candidate.size])
            like, priors = earlier.best, Priors(prior, scale)
        solved = []
        for row, own in enumerate(offsets):
            fit = person.fits[[row]]
            places = fit.posed(carrier, own[None]).vertices[0]
            if like is not None:
                solved.append(link.transfer.solve(fit, names, places, prediction.target, priors, like))
                continue
            # The model's betas describe the skin too, and only its offsets reach out to the clothes.
            bare_offsets, skin = without_clothes(person, row)
            bare_places = fit.posed(carrier, link.ties.carry(bare_offsets)[None]).vertices[0]
            theirs, _ = link.transfer.solve(fit, names, bare_places, skin, priors)
            solved.append((theirs, link.transfer.offsets_to(theirs, places)))
        fits, details = zip(*solved, strict=True)
        return replace(person, body=self.body, fits=Fit.stack(fits), offsets=torch.stack(details))


def body_for(options: Options) -> BodyModel:
    """The body whose parameters a registration with these options gives."""
    return OutputBody.of(options).body
