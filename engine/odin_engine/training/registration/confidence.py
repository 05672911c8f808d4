"""Calibrating confidence on synthetic scans, whose truth is known, and on things that are not people."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Bool, Float
from safetensors.torch import save
from scipy.optimize import minimize
from scipy.special import expit
from torch import Tensor
from tqdm import tqdm

from odin_engine.body.asset import CPU
from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole
from odin_engine.registration.fit.confidence import Scores
from odin_engine.registration.models import Models, load_models
from odin_engine.registration.search import find_person
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.training.clips import load_clips
from odin_engine.training.poses import random_poses
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.synthesis import scan_people
from odin_engine.training.resampler.shapes import generated_shape

_POINTS = 4096
"""In each scan: a sparse cloud, on which more fits fail than on a mesh."""
_PEOPLE_PER_OBJECT = 6
"""Enough objects to teach what no person looks like, and too few to make every fit doubtful."""
_RIGHT_M, _PART_RIGHT_M = 0.06, 0.08
"""Mean errors, of a body and of one part, past which a limb is plainly in the wrong place."""
_USUAL, _RIDGE = 1.0, 6.0
"""Coefficients are drawn toward _USUAL. Few fits fail here, and a feature that none of them needed may be
the one that a real scan does."""


def fitted(points: np.ndarray, models: Models, rng: np.random.Generator) -> tuple[Scores, Tensor]:
    """The scores of every hypothesis that a user would be shown, and its vertices in the scan's frame."""
    person = find_person(Scan(points), models, Options(), rng)
    vertices = person.prediction.candidate.in_scan(person.fits.posed(models.body).vertices)
    return person.scores, torch.tensor(vertices)


def logistic(
    features: Float[Tensor, "cases features"], right: Bool[Tensor, " cases"]
) -> Float[Tensor, " features"]:
    """No coefficient but the constant's is negative, so better evidence cannot lower confidence."""
    rows, wanted = features.double().numpy(), right.numpy()
    ridge = _RIDGE * np.append(np.ones(rows.shape[1] - 1), 0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = rows @ weights
        misfit = np.logaddexp(0, logits).sum() - logits @ wanted + ridge @ (weights - _USUAL) ** 2 / 2
        return misfit, (expit(logits) - wanted) @ rows + ridge * (weights - _USUAL)

    bounds = [(0, None)] * (len(ridge) - 1) + [(None, None)]
    return torch.tensor(minimize(loss, 0 * ridge, jac=True, bounds=bounds).x, dtype=torch.float32)


@torch.no_grad()
def train_confidence(clips: Path, out: Path, count: int, weights: Path | None) -> None:
    models, rng = load_models(CPU, weights), np.random.default_rng(0)
    shares = models.body.part_shares * models.body.areas[:, None]
    people = scan_people(Wardrobe(), random_poses(load_clips(clips)[1], count, 1), _POINTS, rng)
    cases = [(one.cloud.points, torch.tensor(one.person.skin)) for one in people]
    for _ in range(count // _PEOPLE_PER_OBJECT):
        points = generated_shape(rng).points.numpy()
        cases.append((rng.permutation(points)[:_POINTS], torch.tensor(torch.inf)))

    rows = []
    for points, truth in tqdm(cases, desc="Registering"):
        with suppress(OdinError):
            scores, vertices = fitted(points, models, rng)
            errors = (vertices - truth).norm(dim=-1).clamp_max(1).float() @ shares
            right = errors.sum(1) / shares.sum() < _RIGHT_M
            rows.append(
                (scores.features(), right, scores.part_features(), errors / shares.sum(0) < _PART_RIGHT_M)
            )
    whole, right, parts, part_right = map(torch.cat, zip(*rows, strict=True))
    found = {"whole": logistic(whole, right), "parts": logistic(parts.flatten(0, 1), part_right.flatten())}
    with write_whole(out) as file:
        file.write(save(found))
