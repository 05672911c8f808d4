"""What is added to a fitted body: fingers, surface detail and skinning."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.asset import load_body
from odin_engine.fitting.fingers import fit_fingers, relaxed_fingers
from odin_engine.fitting.fit import stacked
from odin_engine.fitting.matching import stacked_targets
from odin_engine.fitting.offsets import ROUNDS, fit_offsets
from odin_engine.registration.locate import Found
from odin_engine.registration.models import Models
from odin_engine.rigging.bind import bind_scan
from odin_engine.scan import Scan
from odin_engine.schema.options import Effort
from odin_engine.schema.results import Registration


def with_fingers(found: Found, models: Models) -> Found:
    if models.link is not None and not models.link.takes_fingers:
        return found
    body = load_body(hands=True, device=models.device)
    best = fit_fingers(found.fits[:1], body, found.person.target, found.person.noise)
    return replace(found, body=body, fits=stacked([best, relaxed_fingers(found.fits, body)[1:]]))


def surface_details(found: Sequence[Found], effort: Effort) -> list[Float[Tensor, "fits verts 3"]]:
    """For each scan, the offsets of its fits. Only the best is given the finer rounds."""
    body, best = found[0].body, stacked([one.fits[:1] for one in found])
    target = stacked_targets([one.person.target for one in found], effort.detail_points)
    noise = best.scale.new_tensor([one.person.noise for one in found])
    details = fit_offsets(best, body, target, noise, ROUNDS).split(1)
    if not (scans := [scan for scan, one in enumerate(found) for _ in range(len(one.fits) - 1)]):
        return list(details)
    others = stacked([one.fits[1:] for one in found])
    rough = fit_offsets(others, body, target[scans], noise[scans], ROUNDS[:1])
    return [*map(torch.cat, zip(details, rough.split([len(one.fits) - 1 for one in found]), strict=True))]


def with_skin(registration: Registration, scan: Scan, found: Found, models: Models) -> Registration:
    body = models.shown(found.body)
    return replace(registration, binding=bind_scan(scan, registration.best, body))
