"""The solver, its terms and the offsets, each alone and against a closed form."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from odin_engine.body.angles import limits
from odin_engine.body.asset import CPU, load_body
from odin_engine.body.collision import fill_with_balls
from odin_engine.fitting import terms
from odin_engine.fitting.fit import Fit, Layout
from odin_engine.fitting.jacobian import Linearised
from odin_engine.fitting.matching import Pairs, Target, distances_to, scan_to_skin
from odin_engine.fitting.offsets import fit_offsets
from odin_engine.fitting.prior import load_prior
from odin_engine.fitting.probes import Probes
from odin_engine.fitting.solver import NormalEquations, solve
from odin_engine.geometry.laplacian import Laplacian
from odin_engine.geometry.mesh import vertex_normals

BODY = load_body()
KNEE, SHOULDER = (BODY.joint_names.index(name) for name in ("left_knee", "left_shoulder"))
REST = Fit(torch.eye(3)[None], torch.zeros(1, 24, 3), torch.zeros(1, 96), torch.ones(1), torch.zeros(1, 3))
WEAK = (terms.DampingTerm(1e-3), terms.ShapeTerm(1e-3))
"""So that what the term under test does not see stays where it is."""


@pytest.fixture(scope="module")
def probes():
    return Probes.on(BODY, 0.055, 8)


def bent(joint, angles):
    turned = REST.angles.clone()
    turned[0, joint] = torch.tensor(angles)
    return replace(REST, angles=turned)


def skin_of(fit, lift_m=0.0):
    vertices = fit.posed(BODY).vertices[0]
    normals, exposed = vertex_normals(vertices, BODY.faces), (BODY.areas > 0).nonzero()[:, 0]
    order = exposed[torch.randperm(len(exposed), generator=torch.Generator().manual_seed(0))]
    return Target.of((vertices + lift_m * normals)[order], normals[order], torch.ones(len(order)))


def test_the_layout_names_each_unknown_once():
    layout = Layout(24, 10)
    parts = layout.place, layout.log_scale, layout.heading, layout.angles, layout.betas
    assert [index for part in parts for index in range(layout.size)[part]] == list(range(3 + 1 + 72 + 10))
    step = torch.zeros(1, layout.size)
    step[0, layout.of_joints([KNEE])] = torch.tensor([0.1, 0.2, 0.3])
    assert torch.equal(REST.stepped(step, layout).angles, bent(KNEE, [0.1, 0.2, 0.3]).angles)


def test_the_normal_equations_solve_weighted_ridge_regression():
    layout, rng = Layout(1, 2), np.random.default_rng(0)
    rows, residuals, weights = rng.normal(size=(30, 9)), rng.normal(size=30), rng.random(30)
    equations = NormalEquations(REST, layout)
    equations.add_rows(*(torch.tensor(each).float()[None] for each in (rows, residuals, weights)))
    equations.add_diagonal(slice(None), 0.5, 4.0)
    stacked = np.vstack([rows * np.sqrt(weights)[:, None], 2 * np.eye(9)])
    expected = np.linalg.lstsq(stacked, np.append(residuals * np.sqrt(weights), np.ones(9)), rcond=None)[0]
    np.testing.assert_allclose(equations.solve()[0], expected, atol=1e-5)


def test_a_degenerate_system_takes_no_step():
    assert not NormalEquations(REST, Layout(24, 0)).solve().any()


def test_anchors_recover_a_pose_a_place_and_a_scale_despite_wrong_ones(probes):
    heading = torch.tensor(Rotation.from_rotvec([0.2, 0.3, 0]).as_matrix()).float()[None]
    truth = replace(bent(KNEE, [0.6, 0, 0]), heading=heading, scale=REST.scale * 1.1, place=REST.place + 0.1)
    body = probes.body.leading(0)
    places = truth.posed(body).vertices
    places[0, ::50] += 1
    anchors = terms.Anchors(body, places, torch.full_like(places[..., 0], 0.005))
    fit = solve(REST, body, [terms.AnchorTerm(anchors, 1.0), terms.DampingTerm()], 12)
    assert (fit.posed(body).vertices - truth.posed(body).vertices).norm(dim=-1).mean() < 0.0005
    assert fit.angles[0, KNEE, 0] == pytest.approx(0.6, abs=0.005)
    assert fit.scale == pytest.approx(1.1, abs=0.001)


def test_the_surface_brings_back_a_shifted_body(probes):
    start, body = replace(REST, place=REST.place + 0.015), probes.body.leading(0)
    surface = terms.SurfaceTerm(
        replace(probes, body=body), probes.rest_normals(REST.betas), skin_of(REST), (0.05, 0.025), 2e6, 0.5
    )
    fit = solve(start, body, [surface, terms.InertiaTerm(REST.angles, 1e6), terms.DampingTerm()], 5)
    assert (fit.posed(body).vertices - REST.posed(body).vertices).norm(dim=-1).mean() < 0.003


def test_pairs_measure_heights_on_a_sphere_and_weigh_them_robustly():
    normals = torch.nn.functional.normalize(torch.randn(2000, 3, generator=torch.Generator().manual_seed(0)))
    target = Target.of(0.22 * normals[:500], normals[:500], torch.ones(500))
    pairs = scan_to_skin(target, 0.2 * normals[None, 500:], normals[None, 500:])
    np.testing.assert_allclose(pairs.heights, 0.02, atol=1e-4)
    np.testing.assert_allclose(pairs.weights(0.02, 0.05), 0.25, atol=0.005)
    np.testing.assert_allclose(distances_to(target, 0.25 * normals[:500]), 0.03, atol=1e-4)


def test_no_pair_weighs_more_than_one_whatever_the_reach():
    up = torch.tensor([[[0.0, 1, 0]]])
    perfect = Pairs.of(torch.zeros(1, 1, dtype=torch.long), 0 * up, up, up)
    assert {float(perfect.weights(reach, 0.026)) for reach in np.linspace(0.005, 0.1, 40)} == {1.0}


def test_the_pose_prior_alone_leads_to_its_mean(probes):
    prior = load_prior(BODY.joint_names, CPU)
    fit = solve(REST, probes.body, [terms.PoseTerm(prior, 1.0), *WEAK], 2)
    np.testing.assert_allclose(fit.angles[0, 1:].flatten(), prior.mean, atol=1e-3)


def test_limits_bring_back_only_a_joint_that_is_past_them(probes):
    fit = solve(bent(KNEE, [-0.19, 0.2, 0]), probes.body, [terms.JointLimitTerm(), *WEAK], 1)
    lowest = float(limits(BODY.joint_names, CPU)[0, KNEE, 0])
    np.testing.assert_allclose(fit.angles, bent(KNEE, [lowest, 0.2, 0]).angles, atol=1e-4)


def test_the_shape_prior_holds_an_odd_figure_less(probes):
    def weight(beta):
        fit = replace(REST, betas=REST.betas + beta * (torch.arange(96) == 1))
        equations = NormalEquations(fit, Layout.of(probes.body))
        terms.ShapeTerm(2.0).add_to(equations, Linearised(fit, probes.body))
        return float(-equations.negative_gradient[0, equations.layout.betas][1] / beta)

    assert weight(3.0) == pytest.approx(2) and weight(80**0.5) == pytest.approx(2 / 8)


def test_a_known_scale_and_height_are_met(probes):
    known = terms.ScaleTerm(torch.tensor([1.3])), terms.HeightTerm(BODY, 1.9)
    fit = solve(REST, probes.body, [*known, terms.ShapeTerm(1.0), terms.DampingTerm()], 3)
    assert fit.scale == pytest.approx(1.3, rel=1e-4)
    assert np.ptp(BODY.shaped(fit.betas)[0][0, :, 1].numpy()) == pytest.approx(1.9, abs=0.001)


def test_collisions_take_an_arm_out_of_the_ribs(probes):
    term, start = terms.CollisionTerm.of(probes), bent(SHOULDER, [0, 0, -1.7])
    start.angles[0, BODY.joint_names.index("left_collar"), 2] = -0.3

    def deepest_m(fit):
        return float(fill_with_balls(BODY).overlaps_m(fit.posed(term.centres).vertices).max())

    assert deepest_m(start) > 0.06
    fit = solve(start, probes.body, [term, terms.DampingTerm()], 12, (SHOULDER,))
    assert deepest_m(fit) == pytest.approx(term.allowed_m, abs=0.003)
    assert ((fit.angles - start.angles).abs() > 1e-5).any(-1).nonzero()[:, 1].tolist() == [SHOULDER]


def test_relaxing_reaches_the_solution_of_the_membranes_equations():
    generator, side = torch.Generator().manual_seed(0), 8
    grid = torch.arange(side**2).view(side, side)
    edges = torch.cat([torch.stack([rows[:-1], rows[1:]], -1).view(-1, 2) for rows in (grid, grid.T)])
    laplacian = Laplacian.of(edges, torch.ones(len(edges)), side**2)
    wanted, springs = torch.randn(2, 2, side**2, 3, generator=generator)
    screening = 0.1 + torch.rand(2, side**2, 1, generator=generator)
    field = laplacian.relax(torch.zeros_like(wanted), wanted, screening, springs, 2000)
    membrane = (laplacian.degrees[:, 0].diag() - laplacian.links.to_dense()) @ field
    sprung = springs * (springs * field).sum(-1, keepdim=True)
    np.testing.assert_allclose(membrane + screening * field + sprung, wanted, atol=5e-3)


def test_offsets_take_up_an_even_layer_in_any_pose_and_scale():
    fit = replace(bent(KNEE, [1.0, 0, 0]), scale=REST.scale * 1.2)
    offsets = fit_offsets(fit, BODY, skin_of(fit, lift_m=0.012), torch.zeros(1))[0]
    on_legs = (BODY.part_shares[:, 4:].sum(1) > 0.99) & (
        BODY.template[:, 1] > BODY.joint_template[7, 1] + 0.1
    )
    heights = (offsets * vertex_normals(BODY.template, BODY.faces)).sum(1)[on_legs]
    assert heights.median() == pytest.approx(0.012 / 1.2, abs=0.0005)
