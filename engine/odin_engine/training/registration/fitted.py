"""Examples for the tightness network: a body fitted to a synthetic scan, and how it is wrong."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.body.skeleton import BODY_JOINTS, SMPL_IN_SMPLH
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.stage import Priors, fit_stage
from odin_engine.fitting.terms import Anchors
from odin_engine.geometry.neighbours import Neighbours
from odin_engine.geometry.normals import PLANE_NEIGHBOURS, noise_of, plane_normals
from odin_engine.geometry.rotations import rotate, to_matrix
from odin_engine.geometry.sums import binned
from odin_engine.geometry.vectors import unit
from odin_engine.registration.fit.schedule import COARSE, FINE, GaussNewton
from odin_engine.registration.models import Models
from odin_engine.registration.network.cells import CELLS, SCAN_POINTS, load_cells, view_from
from odin_engine.training.registration.cloud import LabelledCloud
from odin_engine.training.registration.dress import SyntheticPerson, Wardrobe
from odin_engine.training.registration.props import with_props
from odin_engine.training.registration.scanner import cropped, viewed
from odin_engine.training.registration.strangers import stranger

_MESH_SHARE = 0.65
"""Of the scans. A mesh gives true normals, and a cloud's are estimated."""
_MOST_SCAN_POINTS = 2 * SCAN_POINTS
"""Scenery beyond this has been cropped away by the time that a real scan is fitted."""


class Misfits(NamedTuple):
    """In half precision, since thousands are kept in memory. Lengths are in centimetres."""

    features: Float[Tensor, "fits cells features"]
    depths_cm: Float[Tensor, "fits cells"]
    """Of the skin beneath the cell's points, or NaN where none of them has skin beneath."""
    shifts_cm: Float[Tensor, "fits cells 3"]
    """From the cell's centre on the fitted body to the same vertex of the true one, in the zero pose."""


def _target(cloud: LabelledCloud, rng: np.random.Generator) -> tuple[LabelledCloud, Target, float]:
    """The points that are kept, with normals and noise as registration would find them."""
    is_mesh = rng.random() < _MESH_SHARE
    count = SCAN_POINTS if is_mesh else min(SCAN_POINTS, rng.integers(1800, 7000))
    cloud = cloud[rng.permutation(len(cloud))[:count]]
    noise_m = rng.uniform(0, 0.0007) if is_mesh else min(rng.exponential(0.0035), 0.012)
    points, normals, trust = (
        torch.tensor(rows, dtype=torch.float32)
        for rows in (
            cloud.points + rng.normal(0, noise_m, cloud.points.shape),
            unit(cloud.normals + rng.normal(0, 0.12 * rng.random() ** 2, cloud.points.shape)),
            np.where(cloud.sources < 0, rng.uniform(0.05, 0.4), 1),
        )
    )
    if is_mesh:
        return cloud, Target.of(points, normals, trust), 0.0
    around = points[Neighbours(points).query(points, PLANE_NEIGHBOURS)[1]]
    found = plane_normals(around)
    found = found * (found * normals).sum(1, keepdim=True).sign()
    return cloud, Target.of(points, found, trust), noise_of(around, found)


def _start(
    person: SyntheticPerson, angles: Tensor, models: Models, rng: np.random.Generator
) -> tuple[Fit, Anchors]:
    """In place of diffusion, which would take most of the time: the truth, about as wrong as samples are."""

    def normal(spread: float, *shape: int) -> Tensor:
        return torch.tensor(rng.normal(0, spread, shape), dtype=torch.float32)

    doubt, joints = rng.uniform(0.5, 1.5), len(SMPL_IN_SMPLH)
    angles = torch.cat([0 * angles[:1], angles[1:BODY_JOINTS] + normal(0.03 * doubt, BODY_JOINTS - 1, 3)])
    betas = (rng.uniform(0.2, 0.8) * person.betas + normal(0.3, len(person.betas)))[None]
    betas[:, 0] = person.betas[0]
    angles = torch.nn.functional.pad(angles, (0, 0, 0, joints - BODY_JOINTS))[None]
    guess = Fit(
        to_matrix(normal(0.02, 1, 3)), angles, betas, torch.tensor([person.scale]), normal(0.005, 1, 3)
    )
    landmarks = models.network.landmarks.numpy()
    truth = torch.tensor(
        np.vstack([person.skin[landmarks], person.joints[SMPL_IN_SMPLH]]), dtype=torch.float32
    )
    places = guess.posed(models.ordered).vertices.lerp(truth, 0.55) + normal(0.005 * doubt, *truth.shape)
    # The fit starts from the plainest body of that size, lest it keep what it was told of the true one.
    betas = betas * (torch.arange(betas.shape[1]) == 0)
    return replace(guess, betas=betas), Anchors(
        models.ordered, places, torch.full_like(places[..., 0], 0.025)
    )


def misfit_of(
    wardrobe: Wardrobe, angles: Tensor, up: np.ndarray, models: Models, rng: np.random.Generator
) -> Misfits:
    """For one person in this pose."""
    person = wardrobe.person(angles, rng, up, stranger(wardrobe.body, wardrobe.tailor, rng))
    dressed = with_props(person, up, rng) if rng.random() < 0.7 else person.outside
    near = dressed[np.argsort(np.linalg.norm(dressed.points, axis=1))[:_MOST_SCAN_POINTS]]
    cloud, target, noise = _target(cropped(viewed(near, up, rng), wardrobe.rest, rng), rng)
    fit, anchors = _start(person, angles, models, rng)
    # Registration's own stages, cut short, since this start is closer than most.
    priors, doubt = Priors(models.prior), 1 + noise / GaussNewton.doubling_noise_m
    fit = fit_stage(fit, replace(COARSE, steps=2), models.coarse, target.leading(800), anchors, priors)
    stage = replace(FINE, steps=3, anchor_weight=FINE.anchor_weight * doubt)
    fit = fit_stage(fit, stage, models.fine, target.leading(2500), anchors, priors)

    view, cells = view_from(fit, models.body, target, torch.tensor([noise])), load_cells(fit.scale.device)
    weights = view.weights * torch.tensor(cloud.sources >= 0)
    rows = torch.stack([weights * torch.tensor(cloud.depths, dtype=torch.float32), weights], -1)
    depths, counts = binned(rows, cells.of_vertices[view.partners], CELLS).unbind(-1)
    shifts = torch.tensor(person.skin, dtype=torch.float32)[cells.centres] - view.vertices[:, cells.centres]
    shifts = rotate(view.turns[:, cells.centres].mT, shifts)
    return Misfits(view.features.half(), (100 * depths / counts).half(), (100 * shifts).half())
