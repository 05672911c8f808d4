"""A GPU can capture the Gauss-Newton steps as a graph: they read no value, and copy nothing from the host."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from odin_engine.body.asset import CPU
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.fitting.pins import Pins
from odin_engine.fitting.stage import Priors, fit_stage
from odin_engine.fitting.terms import Anchors
from odin_engine.geometry import neighbours
from odin_engine.registration.fit.schedule import COARSE
from odin_engine.registration.models import load_models

STAGE = replace(COARSE, steps=1)


@pytest.fixture
def models(monkeypatch):
    """With a GPU's search for neighbours."""
    monkeypatch.setattr(neighbours, "_Trees", neighbours.AllPairs)
    return load_models(CPU)


def problem(models, seed):
    """Two fits at rest, and the surface and ordered points of a pose a little way off."""
    angles = 0.1 * torch.randn(2, 24, 3, generator=torch.Generator().manual_seed(seed))
    start = Fit(
        torch.eye(3).repeat(2, 1, 1), 0 * angles, torch.zeros(2, 96), torch.ones(2), torch.zeros(2, 3)
    )
    truth = replace(start, angles=angles)
    return *vars(start).values(), *models.coarse.posed(truth), truth.posed(models.ordered).vertices


def stepped(models, stage, priors, heading, angles, betas, scale, place, points, normals, ordered):
    trust = torch.ones_like(points[..., 0])
    target = Target(points, normals, trust, trust > 0)
    anchors = Anchors(models.ordered, ordered, torch.full_like(ordered[..., 0], 0.02))
    fit = fit_stage(Fit(heading, angles, betas, scale, place), stage, models.coarse, target, anchors, priors)
    return fit.angles, fit.betas, fit.place


@pytest.mark.parametrize("moving_joints", [None, (16, 18, 20)], ids=["whole", "one arm"])
def test_a_step_traced_on_fake_tensors_replays_on_another_scan(models, moving_joints):
    pins = Pins(torch.tensor([20]), torch.tensor([100]), models.body.template[[0, 100]])
    priors = Priors(models.prior, torch.ones(2), 1.7, torch.zeros(1, 24, 3), pins)
    step = partial(stepped, models, replace(STAGE, moving_joints=moving_joints, inertia_weight=1.0), priors)
    other = problem(models, 1)
    # As before any capture, a first run fills the caches.
    expected = step(*other)
    # Fake tensors hold no values, so reading one, or a shape that depends on one, raises.
    graph = make_fx(lambda *rows: step(*rows), tracing_mode="fake", _allow_non_fake_inputs=True)(
        *problem(models, 0)
    )

    operations = {node.target for node in graph.graph.nodes if node.op == "call_function"}
    waiting = {"nonzero", "_local_scalar_dense", "_linalg_check_errors", "lift_fresh_copy", "masked_select"}
    assert not waiting & {getattr(one, "__name__", "").partition(".")[0] for one in operations}
    assert (expected[0] - other[1]).abs().max() > 0.05
    torch.testing.assert_close(graph(*other), expected)
