"""The body under the clothes: the tightness network says where the skin is, and it is fitted there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize

from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.rows import as_index, per_row, runs_of
from odin_engine.fitting.stage import Priors, Stage, fit_stage
from odin_engine.fitting.terms import Anchors
from odin_engine.geometry.neighbours import Neighbours, gather
from odin_engine.geometry.rotations import rotate
from odin_engine.registration.fit.scoring import Clothes, FittedPerson
from odin_engine.registration.models import Models
from odin_engine.registration.network.cells import SCAN_POINTS, centres_of, load_cells, view_from


@dataclass(frozen=True)
class UndressConfig:
    stage: Stage = Stage(
        steps=2,
        stride=1.4,
        anchor_weight=0.4,
        surface_weight=6e6,
        reach_m=(0.035, 0.025),
        pose_weight=0.25,
        shape_weight=12.0,
    )
    """The shape may be a little freer than before, since dense places now hold the skin."""
    slide_share: float = 0.3
    """Of the network's shift along the skin. Taken whole, it is right for synthetic people but adds a
    millimetre of error on figures that others made."""
    halving_spread_cm: float = 0.45
    """A point whose depth is this uncertain counts half. It is about how far the shape space misses skin."""
    girth_per_height: float = 2 * torch.pi
    """A convex outline that is everywhere too high by h is too long by 2 pi h."""


UNDRESS = UndressConfig()


def undress(people: Sequence[FittedPerson], models: Models, priors: Priors) -> list[FittedPerson]:
    """From fits of the outside to fits of the skin, for all hypotheses. `priors` has a row a person."""
    counts, body, cells = [len(one.fits) for one in people], models.body, load_cells(models.device)
    owners = [owner for owner, count in enumerate(counts) for _ in range(count)]
    fits = Fit.stack([one.fits for one in people])
    target = Target.stack([one.prediction.target for one in people], SCAN_POINTS)[as_index(owners)]
    view = view_from(
        fits, body, target, per_row([people[owner].prediction.noise_m for owner in owners], fits.scale)
    )
    found = models.tightness.both_ways(view.features)

    depths_m = cells.interpolated(found.depths_cm)[..., None] / 100
    doubts = gather(cells.interpolated(found.depth_spreads_cm), view.partners) / UNDRESS.halving_spread_cm
    skin = replace(
        target,
        points=target.points - gather(depths_m * view.normals, view.partners),
        trust=target.trust / (1 + doubts.square()),
    )
    shifts, normals = (
        rotate(view.turns[:, cells.centres], found.shifts_cm / 100),
        view.normals[:, cells.centres],
    )
    rises = normals * (shifts * normals).sum(-1, keepdim=True)
    places = view.vertices[:, cells.centres] + rises.lerp(shifts, UNDRESS.slide_share)
    anchors = Anchors(centres_of(body), places, found.shift_spreads_cm / 100)
    whole = [not partial for one in people for partial in one.scores.evidence.partial.tolist()]
    share = UNDRESS.stage.skin_to_scan_share
    share = share * per_row(whole, fits.scale)[:, None] if share is not None and any(whole) else None
    stage = replace(UNDRESS.stage, skin_to_scan_share=share)
    bare = fit_stage(fits, stage, models.fine, skin, anchors, priors[as_index(owners)])

    shares = normalize(anchors.body.weights * cells.area_shares[:, None], p=1, dim=0)
    girth_spreads_m = UNDRESS.girth_per_height * found.height_spreads_cm / 100 @ shares / bare.scale[:, None]
    clothes = Clothes(depths_m * cells.outward / bare.scale[:, None, None], girth_spreads_m)
    return [
        replace(person, fits=bare[own], clothes=clothes[own])
        for person, own in zip(people, runs_of(counts), strict=True)
    ]


def without_clothes(person: FittedPerson, row: int) -> tuple[Float[Tensor, "verts 3"], Target]:
    """One hypothesis's offsets, and the scan's points, both brought down onto the skin."""
    assert person.offsets is not None and person.clothes is not None
    fit, clothes, target = (
        person.fits[[row]],
        person.clothes.offsets[row],
        person.prediction.target.leading(SCAN_POINTS),
    )
    posed = fit.posed(person.body, person.offsets[[row]])
    nearest = Neighbours(posed.vertices).nearest(target.points)
    lifts = gather(fit.scale * rotate(posed.vertex_turns, clothes), nearest)
    return person.offsets[row] - clothes, replace(target, points=target.points - lifts)
