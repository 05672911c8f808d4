"""The forward process, the loss and the commands of the resampler."""

import json

import numpy as np
import pytest
import torch
import trimesh
from scipy.optimize import linear_sum_assignment

from odin_engine.cli import main
from odin_engine.formats.scans import read_scan
from odin_engine.resampling.heat import LONGEST_STEP, heat_kernel, runge_kutta
from odin_engine.resampling.neighbourhoods import cloud_thickness, neighbourhood_graph
from odin_engine.resampling.weights import WEIGHTS_FILE, read_resampler
from odin_engine.training.resampler import run
from odin_engine.training.resampler.examples import join, random_example
from odin_engine.training.resampler.loss import bound, transport_plan
from odin_engine.training.resampler.shapes import settle
from odin_engine.training.resampler.solids import ring


@pytest.mark.parametrize(("duration", "tolerance"), [(0.2, 1e-5), (LONGEST_STEP, 0.05)])
def test_a_heat_step_matches_the_matrix_exponential(duration, tolerance):
    points = torch.randn(100, 3, generator=torch.Generator().manual_seed(0))
    cloud = neighbourhood_graph(points, cloud_thickness(points))
    weights = heat_kernel(points, cloud.near, cloud.radius[:, 0])
    laplacian = torch.zeros(100, 100).scatter(1, cloud.near, weights) - torch.eye(100)
    stepped = runge_kutta(points, cloud.near, weights, torch.tensor(duration))
    assert (stepped - torch.matrix_exp(duration * laplacian) @ points).abs().mean() < tolerance


def test_the_transport_plan_costs_about_what_the_best_assignment_does():
    grid = torch.cartesian_prod(torch.arange(15.0), torch.arange(15.0), torch.zeros(1))
    points = grid + 0.5 * torch.randn(grid.shape, generator=torch.Generator().manual_seed(0))
    plan, distances = transport_plan(points, grid), torch.cdist(points, grid)
    best = distances[linear_sum_assignment(distances)].sum()
    assert (plan.shares * distances.gather(1, plan.targets)).sum() == pytest.approx(float(best), rel=0.08)


def test_samples_settle_on_a_solid_with_its_normals():
    points, normals = settle(
        ring(1.0, 0.25), torch.randn(200, 3, generator=torch.Generator().manual_seed(0)), 3
    )
    core = torch.nn.functional.normalize(points * torch.tensor([1, 1, 0]), dim=1)
    assert len(points) > 190
    torch.testing.assert_close(points, core + 0.25 * normals, atol=1e-4, rtol=0)


def test_the_bound_trains_every_weight_and_the_heat_too():
    network, rng = read_resampler(WEIGHTS_FILE), np.random.default_rng(0)
    examples = [random_example(run.numbered_shape(run.VALIDATION, 0), rng) for _ in range(2)]
    sum(bound(network, join(examples, torch.device("cpu"))).values()).backward()
    assert [name for name, weight in network.named_parameters() if not weight.grad.abs().sum() > 0] == []


def test_training_takes_a_folder_of_meshes_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "VALIDATION_SHAPES", 1)
    trimesh.creation.box().export(tmp_path / "box.stl")
    (tmp_path / "notes.txt").write_text("Not a mesh.")
    command = ["train", "resampler", str(tmp_path), "--out", str(tmp_path / "run"), "--shapes", "1"]
    for steps in ("1", "2"):
        assert main([*command, "--start", str(WEIGHTS_FILE), "--fixed-heat", "--steps", steps]) == 0
    log = (tmp_path / "run" / "log.jsonl").read_text().splitlines()
    assert [json.loads(line)["step"] for line in log] == [1, 2]
    shipped, trained = read_resampler(WEIGHTS_FILE), read_resampler(tmp_path / "run" / WEIGHTS_FILE.name)
    assert 0 < (trained.embed.weight - shipped.embed.weight).abs().max() < 0.01
    assert torch.equal(trained.heat.durations(), shipped.heat.durations())


def test_the_command_carries_on_past_a_bad_file(tmp_path, capsys):
    np.savetxt(tmp_path / "ball.xyz", 1000 * trimesh.creation.icosphere(3).vertices)
    (tmp_path / "bad.ply").touch()
    clouds = [str(tmp_path / name) for name in ("bad.ply", "ball.xyz")]
    assert main(["resample", *clouds, "--out", str(tmp_path / "out"), "--ratio", "2"]) == 1
    assert "bad.ply is empty" in capsys.readouterr().err
    radii = np.linalg.norm(read_scan(tmp_path / "out" / "ball.ply").points, axis=1)
    np.testing.assert_allclose(radii, np.full(2 * 642, 1000), rtol=0.01)
