"""The second try for a limb, from fits that are wrong on purpose."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from people import SHARED, needs_shared, person, posture

from odin_engine import Options, Scan, read_scan, register
from odin_engine.body.asset import CPU, load_body
from odin_engine.body.postures import ARMS, LEGS, on_both_sides
from odin_engine.fitting.stage import Priors
from odin_engine.registration.fit.limb_search import search_limbs
from odin_engine.registration.models import load_models
from odin_engine.registration.search import find_person

pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture(scope="module")
def models():
    with torch.no_grad():
        yield load_models(CPU)


def fitted(scan, models):
    return find_person(scan, models, Options(quality="fast"), np.random.default_rng(0)).best_only()


def skin(found, row=0):
    return found.prediction.candidate.in_scan(found.fits.posed(found.body).vertices[row])


@pytest.mark.parametrize(
    "joints, wrong",
    [(("right_shoulder", "right_elbow"), ARMS["overhead"]), (("left_hip", "left_knee"), LEGS["squatting"])],
)
def test_a_misplaced_limb_finds_its_way_back_and_the_old_fit_comes_second(models, joints, wrong):
    truth, names = person(), models.body.joint_names
    right, rows = fitted(truth.mesh(), models), [names.index(name) for name in joints]
    angles = right.fits.angles.clone()
    angles[0, rows] = on_both_sides(wrong, names)[rows]
    astray = replace(right, fits=replace(right.fits, angles=angles))
    limb = models.body.weights[:, rows].sum(1).numpy() > 0.5

    found = search_limbs(astray, models, Priors(models.prior))
    assert truth.error_cm(skin(astray), limb) > 15 and truth.error_cm(skin(found), limb) < 3
    assert skin(found, 1) == pytest.approx(skin(astray), abs=1e-5)
    assert found.scores.confidence()[0] > found.scores.confidence()[1]


def test_a_missing_forearm_is_not_laid_on_the_trunk(models):
    truth = person(posture(left="at the sides"))
    found = fitted(Scan(truth.cloud(12_000, keep=load_body().template[:, 0].numpy() < 0.43)), models)
    assert search_limbs(found, models, Priors(models.prior)) is found


@needs_shared
def test_hermes_has_a_foot_on_the_rock_and_no_leg_in_the_tree():
    fit = register(read_scan(SHARED / "scans/statue_hermes.ply")).best
    names = load_body().joint_names
    hip, knee, ankle = (fit.joints[names.index(f"right_{name}")] for name in ("hip", "knee", "ankle"))
    assert np.linalg.norm(hip - ankle) < 0.75 * (np.linalg.norm(hip - knee) + np.linalg.norm(knee - ankle))
