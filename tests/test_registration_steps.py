"""Registration's steps alone, each against an answer that is known."""

from dataclasses import replace
from typing import get_type_hints

import numpy as np
import pytest
import torch
import trimesh
from jaxtyping import jaxtyped
from people import person, posture
from scipy.spatial.transform import Rotation

from odin_engine import Marks, OdinError, Options, Scan, bind, register, worker_tasks
from odin_engine.body.asset import CPU
from odin_engine.body.skeleton import PART_NAMES, SMPL_IN_SMPLH
from odin_engine.fitting.stage import Priors
from odin_engine.geometry.planes import fullest_slab, is_support
from odin_engine.progress import silent
from odin_engine.registration.fit.schedule import BRIEF, ByDoubt, GaussNewton, fit_bodies, rank
from odin_engine.registration.fit.scoring import score_fits
from odin_engine.registration.isolate.candidates import Candidate, isolate
from odin_engine.registration.isolate.components import Components
from odin_engine.registration.models import load_models
from odin_engine.registration.predict.diffusion import sample
from odin_engine.registration.predict.hypotheses import group_samples
from odin_engine.registration.predict.prediction import (
    OrderedSamples,
    Prediction,
    Sampling,
    sample_ordered_points,
)
from odin_engine.schema.arrays import FIT_KEYS, BareArrays, BindingArrays, BodyArrays, ResultArrays

FAST = Options(quality="fast")


@pytest.fixture(scope="module")
def models():
    return load_models(CPU)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sphere(rng, count, radius=1.0, centre=0.0):
    return centre + radius * trimesh.util.unitize(rng.normal(size=(count, 3)))


def ordered_points(truth, models):
    return torch.tensor(
        np.vstack([truth.vertices[models.network.landmarks], truth.joints[SMPL_IN_SMPLH]])
    ).float()


def test_a_floor_is_found_with_its_noise_and_a_slice_of_a_ball_is_none(rng):
    floor = rng.uniform(-3, 3, (2000, 3)) * [1, 0, 1] + rng.normal(0, 0.005, (2000, 3))
    ball = sphere(rng, 2000, 0.5, [0, 1, 0])
    points = rng.permutation(np.vstack([floor, ball]))
    slab = fullest_slab(points, rng)
    assert abs(slab.normal[1]) > 0.9999 and slab.half_thickness == pytest.approx(3.5 * 0.005, rel=0.1)
    assert is_support(slab, points) and not is_support(fullest_slab(ball, rng), ball)


def test_the_main_group_takes_what_is_near_and_leaves_what_is_far(rng):
    balls = sphere(rng, 2000), sphere(rng, 200, 0.3, [1.7, 0, 0]), sphere(rng, 500, 0.5, [0, 5, 0])
    components = Components.of(np.vstack([*balls, rng.uniform(8, 50, (20, 3))]))
    assert components.main_group()[:2200].mean() > 0.99 and not components.main_group()[2200:].any()
    assert [len(points) for points in components.objects()][-2:] == pytest.approx([500, 200], abs=5)


def test_a_candidate_is_centred_and_sized_and_leads_back_to_the_scan(rng):
    centre = np.array([6e5, 5e6, 300])
    candidate = isolate(Scan(sphere(rng, 5000, 40, centre)), 3000, rng, CPU).largest
    assert candidate.size == pytest.approx(80, rel=0.02) and candidate.points.mean(0).norm() < 1e-4
    np.testing.assert_allclose(
        np.linalg.norm(candidate.in_scan(candidate.points) - centre, axis=1), 40, atol=1e-4
    )


def test_sampling_with_the_exact_denoiser_of_a_gaussian_gives_that_gaussian(models, rng):
    class Exact:
        landmarks, fresh_noise, noise_level = models.network.landmarks, 0.0, models.network.noise_level

        def estimate(self, noisy, sigma, scan, hasty):
            return 0.5 + (noisy - 0.5) / (1 + sigma[:, None, None] ** 2)

    points = sample(Exact(), None, 16, 100, [rng])
    assert points.mean() == pytest.approx(0.5, abs=0.08) and points.std() == pytest.approx(1, abs=0.05)


def test_samples_that_differ_in_one_arm_give_two_hypotheses(models):
    usual, other = (ordered_points(person(posture(right=arm)), models) for arm in ("A", "overhead"))
    shifts = torch.tensor([-0.01, 0, 0.01, 0])[:, None, None]
    hypotheses = group_samples(torch.stack([usual, usual, usual, other]) + shifts, models.ordered, 4)
    expected = [[share if name == "right_arm" else 1 for name in PART_NAMES] for share in (0.75, 0.25)]
    np.testing.assert_allclose(hypotheses.agreement, expected)
    assert (hypotheses.anchors.places - torch.stack([usual, other])).norm(dim=-1).mean() < 0.003


def test_more_samples_are_drawn_only_where_the_first_disagree(models, rng):
    truth = person(posture("standing", "A", "A"))
    clouds = truth.cloud(), truth.cloud(keep=truth.rest[:, 1] > truth.joints[0, 1])
    candidates = [isolate(Scan(cloud), 4000, rng, CPU).largest for cloud in clouds]
    drawn = sample_ordered_points(candidates, models, Sampling(8, 4, 4, first_samples=3))
    assert [len(one.ordered) for one in drawn] == [3, 8]


def test_the_first_fit_turns_each_bone_onto_its_points_in_any_heading(models):
    truth = person(posture("on a chair", "overhead", "on guard"), torch.zeros(96))
    heading = torch.tensor(Rotation.from_rotvec([2.0, -1.5, 1.0]).as_matrix()).float()
    ordered = ordered_points(truth, models) @ heading.T + 0.3
    fit = models.first_fit(ordered[None])
    assert (fit.posed(models.ordered).vertices - ordered).norm(dim=-1).mean() < 0.015
    # The skin that it shares with the raised thighs tips the pelvis a little.
    np.testing.assert_allclose(fit.heading[0], heading, atol=0.2)


def test_only_a_scan_whose_samples_agree_is_fitted_briefly_whatever_its_batch(models, rng):
    def prediction(truth, *guesses):
        candidate = Candidate(np.zeros(3), 1.0, torch.tensor(truth.cloud()).float(), None, rng)
        ordered = torch.stack([ordered_points(one, models) for one in (*guesses, truth)])
        return Prediction.of(OrderedSamples(candidate, ordered, torch.zeros(4000)), models, Sampling(4, 0, 4))

    def fitted(predictions, refinement):
        return score_fits(fit_bodies(predictions, models, refinement, Priors(models.prior)), models)

    raised, lowered = person(posture(right="overhead")), person(posture(right="A"))
    doubted, agreed = prediction(raised, lowered, lowered), prediction(lowered)
    together = fitted([doubted, agreed, doubted], ByDoubt())
    (thorough,), (brief,) = fitted([doubted], GaussNewton()), fitted([agreed], BRIEF)
    for one, alone in zip(together, (thorough, brief, thorough), strict=True):
        np.testing.assert_allclose(one.fits.angles, alone.fits.angles, atol=1e-3)
    assert (fitted([agreed], GaussNewton())[0].fits.angles - brief.fits.angles).abs().max() > 3e-3


def test_ranking_keeps_each_owners_best_and_its_near_ties():
    assert rank(torch.tensor([0.5, 0.9, 0.88, 0.2, 0.3]), [0, 0, 0, 1, 1], 0.04) == [[1, 2], [4]]


def test_the_fit_prefers_the_hypothesis_that_the_scan_shows_to_the_commoner_one(models, rng):
    truth, wrong = person(posture(right="overhead")), person(posture(right="A"))
    candidate = Candidate(np.zeros(3), 1.0, torch.tensor(truth.cloud()).float(), None, rng)
    ordered = torch.stack([ordered_points(one, models) for one in (wrong, wrong, wrong, truth)])
    prediction = Prediction.of(
        OrderedSamples(candidate, ordered, torch.zeros(4000)), models, Sampling(4, 0, 4)
    )
    (fitted,) = score_fits(fit_bodies([prediction], models, GaussNewton(), Priors(models.prior)), models)
    assert len(fitted.fits) == 1 and fitted.scores.evidence.explained > 0.9
    assert truth.error_cm(fitted.fits.posed(models.body).vertices[0].numpy()) < 1


@pytest.fixture(scope="module")
def stored():
    """A fist in millimetres, far from the origin, and its fit of 24 joints."""
    truth = person(posture(left="A", right="A", curl=0.7))
    scan = Scan(1000 * truth.vertices + 1e6, truth.faces, np.full_like(truth.vertices, 0.5))
    return truth, scan, register(scan, replace(FAST, unit="mm"))


def test_a_stored_fit_binds_unchanged_and_with_no_diffusion(stored, tmp_path, monkeypatch):
    _, scan, registration = stored
    registration.save(tmp_path / "fit.npz")
    monkeypatch.delattr("odin_engine.registration.predict.prediction.sample")
    bound = bind(scan, np.load(tmp_path / "fit.npz"))
    np.testing.assert_allclose(bound.best.vertices, registration.best.vertices, atol=0.01, rtol=0)
    assert (bound.unit, bound.best.confidence) == ("mm", registration.best.confidence)

    fit, character = bound.best, bound.binding.character
    own = character.source >= 0
    joints, rest = character.joints[own], (character.rest + character.correction)[own]
    moved = np.einsum(
        "nkab,nkb->nka", fit.joint_frames[joints, :3, :3], rest[:, None] - fit.rest_joints[joints]
    )
    skinned = np.einsum("nk,nka->na", character.weights[own], moved + fit.joints[joints] - 1e6)
    np.testing.assert_allclose(skinned + 1e6, scan.points[character.source[own]], atol=0.1, rtol=0)


def test_the_worker_adds_fingers_to_a_stored_fit_and_answers_by_the_schema(stored):
    truth, scan, registration = stored
    before = registration.arrays()
    rigid = np.where(truth.vertices[:, 1] > truth.joints[12, 1], 9, -1)
    request = {"points": scan.points, "faces": scan.faces, "colours": scan.colours, "marked_rigid": rigid}
    request |= {key: before[key] for key in (*FIT_KEYS, "body_hash")}
    answer = worker_tasks.bind(request, {"fingers": True}, silent)

    gaps_mm = np.linalg.norm(answer["joints"] - 1000 * truth.joints - 1e6, axis=1)
    assert len(gaps_mm) == 52 and gaps_mm[22:].mean() < 12
    np.testing.assert_allclose(answer["joints"][:22], before["joints"][:22], atol=0.01, rtol=0)
    marked = np.isin(answer["character_source"], np.flatnonzero(rigid == 9))
    assert marked.any() and (answer["character_joints"][marked, 0] == 9).all()

    schema = get_type_hints(ResultArrays) | get_type_hints(BindingArrays) | get_type_hints(BodyArrays)
    assert answer.pop("people") == 1
    schema |= get_type_hints(BareArrays)
    assert set(answer) == {key for key in schema if not key.startswith(("scan_", "girth_"))}
    with jaxtyped("context"):
        assert [key for key, rows in answer.items() if not isinstance(rows, schema[key])] == []


def test_a_stored_fit_or_marks_that_do_not_belong_are_refused(stored):
    _, scan, registration = stored
    with pytest.raises(OdinError, match="another body model"):
        bind(scan, replace(registration, body_hash="0"))
    with pytest.raises(OdinError, match="lacks poses"):
        bind(scan, {"body_hash": np.array("0")})
    with pytest.raises(OdinError, match="scenery needs one boolean"):
        bind(scan, registration, marks=Marks(scenery=np.ones(3, bool)))
