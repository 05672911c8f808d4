from dataclasses import replace

import numpy as np
import pytest
import smplx
import torch
from scipy.spatial.transform import Rotation
from smplx.joint_names import SMPLH_JOINT_NAMES
from smplx.utils import Struct
from torch.nn.functional import normalize

from odin_engine.body.angles import limits, mirrored, to_angles, to_rotations
from odin_engine.body.asset import CPU, load_body, load_population
from odin_engine.body.model import unchain
from odin_engine.body.postures import hand, on_both_sides
from odin_engine.body.skeleton import SMPLH_NAMES
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.jacobian import Linearised
from odin_engine.fitting.paper_first_fit import smpl_layout
from odin_engine.geometry.mesh import mirror_partners
from odin_engine.geometry.rotations import nearest_rotation, to_matrix, to_rotvec


def random_angles(names, seed, count=1):
    low, high = limits(names, CPU)
    angles = low.lerp(high, torch.rand(count, *low.shape, generator=torch.Generator().manual_seed(seed)))
    angles[:, 0] = 0
    return angles


@pytest.mark.parametrize("correctives", [False, True])
def test_body_agrees_with_smplx_to_a_hundredth_of_a_millimetre(correctives):
    torch.manual_seed(0)
    body = load_body()
    if correctives:
        body = replace(body, pose_directions=0.002 * torch.randn(len(body.template), 3, 207))
    layout = smpl_layout(body)
    # smplx takes a model with fewer than 300 components for the old one with 10.
    layout["shapedirs"] = np.pad(layout["shapedirs"], ((0, 0), (0, 0), (0, 204)))
    oracle = smplx.SMPL("", data_struct=Struct(**layout), num_betas=96)
    poses, betas = 0.5 * torch.randn(3, 24, 3), torch.randn(3, 96)
    theirs = oracle(betas, poses[:, 1:].flatten(1), poses[:, 0], torch.zeros(3, 3))
    ours = body.posed(to_matrix(poses), betas)
    assert (ours.vertices - theirs.vertices).abs().max() < 1e-5
    assert (ours.joints - theirs.joints[:, :24]).abs().max() < 1e-5


def test_a_finger_curls_in_the_upright_plane_that_holds_it():
    body = load_body(hands=True)
    fist = to_rotations(on_both_sides(hand(0.5), SMPLH_NAMES), SMPLH_NAMES)
    joints = body.posed(fist, torch.zeros(96)).joints
    for name in ("left_pinky", "right_pinky", "left_index", "right_ring"):
        first, last = SMPLH_NAMES.index(f"{name}1"), SMPLH_NAMES.index(f"{name}3")
        rest = body.joint_template[last] - body.joint_template[first]
        sideways = normalize(torch.linalg.cross(rest, torch.tensor([0.0, 1, 0])), dim=0)
        assert abs((joints[last] - joints[first]) @ sideways) < 0.002


def test_rotations_agree_with_scipy_up_to_half_a_turn():
    axes = Rotation.random(200, random_state=0).apply([1, 0, 0])
    rotvecs = axes * np.concatenate([[0, 1e-7, 1e-4, np.pi - 1e-3], np.linspace(0, 3.1, 196)])[:, None]
    matrices = torch.tensor(Rotation.from_rotvec(rotvecs).as_matrix()).float()
    np.testing.assert_allclose(to_matrix(torch.tensor(rotvecs).float()), matrices, atol=2e-6)
    np.testing.assert_allclose(to_rotvec(matrices), rotvecs, atol=2e-6)


def test_the_nearest_rotation_is_kabschs_even_along_a_thin_bone():
    rng = np.random.default_rng(0)
    for turn in Rotation.random(20, random_state=1):
        before = rng.normal(size=(6, 3)) * [0.2, 0.03, 0.03]
        after = turn.apply(before) + rng.normal(0, 0.02, before.shape)
        ours = nearest_rotation(torch.tensor(after.T @ before).float())
        np.testing.assert_allclose(ours, Rotation.align_vectors(after, before)[0].as_matrix(), atol=1e-3)


def test_joints_have_smplh_names():
    assert list(SMPLH_NAMES) == SMPLH_JOINT_NAMES[:52]


def test_shape_space_runs_from_children_to_tall_adults():
    heights = np.ptp(load_body().shaped(load_population()[:300])[0][..., 1].numpy(), axis=1)
    assert heights.min() < 1.1 and heights.max() > 2.0 and 1.6 < np.median(heights) < 1.8


def test_both_skeletons_skin_alike_with_still_fingers():
    plain, handed = load_body(), load_body(hands=True)
    angles = random_angles(SMPLH_NAMES, 1)[0]
    angles[22:] = 0
    betas = load_population()[0]
    ours, theirs = (
        b.posed(to_rotations(angles[: len(b.parents)], b.joint_names), betas) for b in (plain, handed)
    )
    assert (ours.vertices - theirs.vertices).abs().max() < 1e-5


def test_a_mirrored_pose_gives_the_mirror_image():
    body = load_body(hands=True)
    angles = random_angles(SMPLH_NAMES, 2)[0]
    one, other = (
        body.posed(to_rotations(a, SMPLH_NAMES), torch.zeros(96)).vertices
        for a in (angles, mirrored(angles, SMPLH_NAMES))
    )
    gaps = one[mirror_partners(body.template)] * torch.tensor([-1, 1, 1]) - other
    assert gaps.norm(dim=1).quantile(0.99) < 1e-3


def test_rotations_agree_with_scipy_from_zero_to_half_a_turn():
    rotvecs = Rotation.random(200, random_state=0).as_rotvec()
    rotvecs[:3] = [[0, 0, 0], [1e-7, 0, 0], [0, np.pi - 1e-4, 0]]
    matrices = to_matrix(torch.tensor(rotvecs, dtype=torch.float32))
    np.testing.assert_allclose(matrices, Rotation.from_rotvec(rotvecs).as_matrix(), atol=2e-6)
    np.testing.assert_allclose(to_matrix(to_rotvec(matrices)), matrices, atol=3e-6)


def test_angles_survive_the_trip_through_matrices():
    angles = random_angles(SMPLH_NAMES, 3, 100)
    assert (to_angles(to_rotations(angles, SMPLH_NAMES), SMPLH_NAMES) - angles).abs().max() < 1e-4


def test_unchain_undoes_the_kinematic_chain():
    body = load_body()
    rotations = to_rotations(random_angles(body.joint_names, 4), body.joint_names)
    assert torch.allclose(
        unchain(body.posed(rotations, torch.zeros(1, 96)).turns, body.parents), rotations, atol=1e-5
    )


def test_the_jacobian_agrees_with_autograd_where_one_bone_carries_a_vertex():
    whole = load_body()
    body = whole.subset((whole.weights.amax(1) > 0.9999).nonzero()[::150, 0]).leading(5)
    heading = to_matrix(torch.tensor([[0.3, 1.0, -2.0]]))
    fit = Fit(
        heading, random_angles(body.joint_names, 5), torch.ones(1, 5), torch.tensor([1.3]), torch.ones(1, 3)
    )
    posed = fit.posed(body)
    ours = Linearised(fit, body).along(torch.eye(3).expand(*posed.vertices.shape, 3), body, posed)[0]
    tiny = torch.full((ours.shape[-1],), 1e-6)
    exact = torch.autograd.functional.jacobian(
        lambda step: fit.stepped(step[None], Layout.of(body)).posed(body).vertices[0], tiny
    )
    assert (ours - exact).abs().max() < 2e-3
