import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial import cKDTree

from odin_engine.body.angles import to_rotations
from odin_engine.body.asset import load_body
from odin_engine.body.postures import LEGS, leg
from odin_engine.training.dice import ARM, LEG, Dice, joints_of, posture_table
from odin_engine.training.registration.cloud import SCENERY, LabelledCloud
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.scanner import fused, pocketed
from odin_engine.training.registration.sculpture import Sculptor
from odin_engine.training.registration.solids import with_solid
from odin_engine.training.stances import stances
from odin_engine.training.touches import left_hand_touching

UP = np.array([0.0, 1, 0])


@pytest.fixture(scope="module")
def wardrobe():
    return Wardrobe()


def posed(angles):
    body = load_body(hands=True)
    return body.posed(to_rotations(angles, body.joint_names), torch.zeros(body.shape_directions.shape[2]))


def ball(centre, radius):
    normals = np.array(trimesh.creation.icosphere(4).vertices)
    return centre + radius * normals, normals


def test_a_touching_palm_lies_on_the_rest_of_the_body():
    body, seated = load_body(hands=True), posture_table([LEGS["on a chair"]])[0]
    arm_share = body.weights[:, joints_of(ARM, "left")[:, 0]].sum(1)
    elsewhere = (arm_share < 0.3) & (body.template[:, 0] < 0.4)
    gaps = []
    for angles in left_hand_touching(seated.expand(40, -1, -1), Dice(40, 0)):
        one = posed(angles)
        palm = one.joints[[20, body.joint_names.index("left_middle1")]].mean(0)
        gaps.append(float((one.vertices[elsewhere] - palm).norm(dim=1).min()))
        assert torch.equal(angles[joints_of(LEG)[:, 0]], seated[joints_of(LEG)[:, 0]])
    assert np.median(gaps) < 0.04


def test_whoever_stands_in_a_stance_has_a_foot_under_them_however_they_lean():
    angles, ups = stances(torch.zeros(100, 52, 3), Dice(100, 0))
    straight = (angles[:, 4:6, 0].amin(1) < 0.2) & (ups[:, 2] < -0.35)
    assert straight.sum() > 2
    for one, up in zip(angles[straight], ups[straight], strict=True):
        assert (posed(one).joints[7:9] @ up).min() < -0.75


def test_parts_that_meet_lose_the_skin_inside_each_other_and_no_more():
    (first, normals), (second, _) = ball(np.zeros(3), 0.08), ball(np.array([0.14, 0, 0]), 0.08)
    rest = np.vstack([first, np.add(second, (1, 0, 0))])
    both = LabelledCloud(
        np.vstack([first, second]), np.tile(normals, (2, 1)), np.arange(len(rest)), rest[:, 0]
    )
    kept = fused(both, rest, 0.01)
    clearances = np.linalg.norm(first - (0.14, 0, 0), axis=1) - 0.08
    is_kept = np.isin(np.arange(len(first)), kept.sources)
    assert not is_kept[clearances < -0.002].any() and is_kept[clearances > 0.015].all()


def test_only_a_hand_by_the_hip_sinks_into_a_pocket(wardrobe):
    person = wardrobe.person(torch.zeros(52, 3), np.random.default_rng(1))
    person.joints[1] = person.joints[20] - 0.1 * UP
    reaches = [
        wardrobe.rest[pocketed(person.outside, person.joints, wardrobe.rest, rng).sources, 0]
        for rng in np.random.default_rng(0).spawn(8)
    ]
    fingertip = wardrobe.rest[:, 0].max()
    assert min(reach.max() for reach in reaches) < fingertip - 0.12
    assert max(reach.min() for reach in reaches) < 0.03 - fingertip


def test_a_solid_has_no_points_inside_what_it_presses_into():
    limb = LabelledCloud.off_body(*ball(np.zeros(3), 0.08), 0)
    merged = with_solid(limb, np.array([0.2, 0, 0]), np.eye(3), np.full(3, 0.17), np.random.default_rng(0))
    assert 0 < (merged.sources == 0).sum() < len(limb)
    assert 0.075 < np.linalg.norm(merged.points[merged.sources == SCENERY], axis=1).min() < 0.1


def test_a_raised_foot_gets_a_step_from_the_floor_to_its_sole(wardrobe):
    raised, rng = posture_table([leg((-1.4, 0, 0.1), 1.5)])[0], np.random.default_rng(0)
    person = wardrobe.person(raised * joints_of(LEG, "left"), rng)
    cloud = Sculptor(person, UP, rng).with_steps(person.outside)
    step = cloud.points[cloud.sources == SCENERY]
    assert step[:, 1].min() < person.skin[:, 1].min()
    assert cKDTree(step).query(person.joints[10])[0] < 0.1 < cKDTree(step).query(person.joints[4])[0]
