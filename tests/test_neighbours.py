"""Each route to nearest neighbours, against every distance in double precision."""

import runpy
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from odin_engine.geometry import neighbours, tree
from odin_engine.geometry.sampling import distinct


def uniform(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0))


def true_distances(queries, points):
    return torch.tensor(np.stack([*map(cdist, queries.numpy(), points.numpy())]))


CLOUDS = {
    "far from the origin": 100 + uniform(3, 1000, 6) / 10,
    "two people a street apart": uniform(1, 1000, 3) + 100 * (torch.arange(1000) % 2)[:, None],
    "in millimetres": 1700 * uniform(2, 1000, 3),
    "all in one place": torch.ones(1, 1000, 3),
}


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("route", [neighbours.Neighbours, neighbours.AllPairs])
@pytest.mark.parametrize("name", CLOUDS)
def test_the_nearest_points_are_found_in_single_precision(name, route, count, monkeypatch):
    monkeypatch.setattr(neighbours, "PAIRS_AT_ONCE", 100_000)
    points, queries = CLOUDS[name].chunk(2, 1)
    truth = true_distances(queries, points)
    distance, index = route(points).query(queries, count)
    assert distance.dtype == torch.float32
    for found in (distance.double(), truth.take_along_dim(index, 2)):
        assert torch.allclose(found, truth.sort().values[..., :count], rtol=2e-4)


@pytest.mark.parametrize("name", CLOUDS)
def test_the_quick_route_errs_by_under_a_thousandth_of_the_radius(name, monkeypatch):
    monkeypatch.setattr(neighbours, "PAIRS_AT_ONCE", 100_000)
    points, queries = CLOUDS[name].chunk(2, 1)
    truth, radius = true_distances(queries, points), (points - points.mean(1, True)).norm(dim=-1).max()
    found = truth.take_along_dim(neighbours.AllPairs(points).nearest(queries)[..., None], 2)
    assert (found[..., 0] - truth.amin(2)).max() <= radius / 1000


@pytest.mark.parametrize("platform", sorted({sys.platform, "darwin"}))
def test_the_tree_of_each_platform_keeps_to_its_reach_and_refuses_what_is_not_finite(platform, monkeypatch):
    points, queries = uniform(2, 300, 3).numpy()
    monkeypatch.setattr(sys, "platform", platform)
    planted = runpy.run_path(tree.__file__)["Tree"](points)
    distance, index = planted.query(queries.astype(float), reach=0.1)
    truth = cdist(queries, points)
    near = truth.min(1) < 0.1
    assert 0 < near.mean() < 1 and np.array_equal(np.isfinite(distance[:, 0]), near)
    assert np.array_equal(index[near, 0], truth.argmin(1)[near])
    assert planted.query(queries[:0], 2)[1].shape == (0, 2)
    with pytest.raises(ValueError, match="finite"):
        planted.query(queries * np.nan)


@pytest.mark.parametrize("levels", [1, 3, 40, 10**6])
@pytest.mark.parametrize("count", [0, 1, 500])
def test_distinct_points_are_those_that_numpy_finds(levels, count):
    points = np.random.default_rng(0).integers(levels, size=(count, 3)).astype(float)
    _, first, inverse = np.unique(points, axis=0, return_index=True, return_inverse=True)
    assert [*map(list, distinct(points))] == [list(first), list(inverse.ravel())]
