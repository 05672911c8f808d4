"""The shipped resampler, on surfaces whose distances have a closed form."""

import numpy as np
import pytest
import torch
import trimesh
from safetensors.torch import load_file, save_file
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from odin_engine.errors import OdinError
from odin_engine.resampling import patches
from odin_engine.resampling.options import ResampleOptions
from odin_engine.resampling.pipeline import resample
from odin_engine.resampling.weights import WEIGHTS_FILE, read_resampler
from odin_engine.scan import Scan, Splats, Texture


def sphere(count, noise=0.0):
    """A Fibonacci lattice on the unit sphere, in random order."""
    rng = np.random.default_rng(0)
    number = rng.permutation(count)
    height, turn = 1 - (2 * number + 1) / count, number * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - height**2)
    return np.stack([ring * np.cos(turn), ring * np.sin(turn), height], 1) + rng.normal(0, noise, (count, 3))


def off_sphere(points):
    return np.abs(np.linalg.norm(points, axis=1) - 1).mean()


def gap(points):
    return cKDTree(points).query(sphere(20_011))[0].mean()


def least_gap(count):
    """That of a honeycomb."""
    return 0.377 * (4 * np.pi / count) ** 0.5


def run(points, colours=None, **options):
    return resample(Scan(points, colours=colours), ResampleOptions(**options))


@pytest.mark.parametrize("noise", [0.01, 0.04, 0.08])
def test_noise_is_found_and_mostly_removed(noise):
    noisy = sphere(3000, noise)
    result = run(noisy)
    assert off_sphere(result.points) < 0.4 * off_sphere(noisy)
    assert gap(result.points) < 1.35 * least_gap(3000)
    assert result.noise == pytest.approx(noise, rel=0.2, abs=0.005)


def test_noise_far_wider_than_the_spacing_is_removed_too():
    noisy = sphere(32_000, 0.07)
    assert off_sphere(run(noisy).points) < 0.3 * off_sphere(noisy)


def test_a_clean_cloud_stays_put_and_in_order():
    clean = sphere(2000)
    assert np.abs(run(clean).points - clean).max() < 1e-3


def test_the_edges_of_a_noisy_cube_stay_sharp():
    cube = sphere(4000)
    cube /= np.abs(cube).max(1, keepdims=True)
    points = run(cube + np.random.default_rng(1).normal(0, 0.02, cube.shape)).points
    along_edges = np.sort(np.abs(cube), 1)[:, 1] > 0.9
    assert np.abs(np.abs(points[along_edges]).max(1) - 1).mean() < 0.01


def test_an_open_sheet_keeps_its_outline():
    grid = np.mgrid[:30, :30, :1].reshape(3, -1).T + np.random.default_rng(0).normal(0, 0.05, (900, 3))
    points = run(grid, ratio=4).points
    assert 13.5 < np.abs(points[:, :2] - 14.5).max() < 16


@pytest.mark.parametrize("ratio", [1.5, 4, 16])
def test_upsampled_points_cover_the_surface_evenly(ratio):
    points = run(sphere(500), ratio=ratio).points
    assert len(points) == 500 * ratio
    assert off_sphere(points) < 0.003
    assert gap(points) < 1.08 * least_gap(len(points))


def test_thinning_evens_out_an_uneven_cloud():
    dense = sphere(6000)
    points = run(dense[(dense[:, 2] > 0) | (np.arange(6000) < 2000)], count=400).points
    assert len(points) == 400
    assert (points[:, 2] > 0).mean() == pytest.approx(0.5, abs=0.08)
    assert gap(points) < 1.12 * least_gap(400)


def test_normals_face_outwards_on_each_piece():
    ball = sphere(1200, 0.02)
    normals = run(np.concatenate([ball, ball + 5])).normals
    cosines = (normals * np.tile(sphere(1200), (2, 1))).sum(1)
    assert cosines.min() > 0.9
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("ratio", [0.3, 1, 3])
def test_colours_follow_their_points(ratio):
    result = run(sphere(1000, 0.005), (sphere(1000) + 1) / 2, ratio=ratio)
    assert np.abs(result.colours - (result.points + 1) / 2).mean() < 0.02


def test_new_points_get_a_textures_detail_between_the_vertices():
    ball = trimesh.creation.icosphere(2)
    stripes = np.uint8([[[0] * 3, [255] * 3] * 4])
    texture = Texture((stripes,), np.zeros(len(ball.faces), int), (ball.triangles[..., :2] + 1) / 2)
    result = resample(Scan(ball.vertices, ball.faces, np.full((162, 3), 0.5), texture), ResampleOptions(16))
    assert np.mean(result.colours[:, 0] == (4 * (result.points[:, 0] + 1)).astype(int) % 2) > 0.85


@pytest.mark.parametrize("ratio", [0.3, 1, 3])
def test_splats_follow_their_points_and_faint_ones_are_strays(ratio):
    points = sphere(1000)
    logits = np.where(np.arange(1000) < 100, -6.0, 3.0)
    splats = Splats(np.zeros((1000, 3)), np.tile([1.0, 0, 0, 0], (1000, 1)), logits, points[:, None])
    result = resample(Scan(points, splats=splats), ResampleOptions(ratio, drop_strays=True))
    assert len(result.points) == 900 * ratio and result.sources.min() >= 100
    assert np.linalg.norm(result.splats.harmonics[:, 0] - result.points, axis=1).mean() < 0.06


def test_weights_of_a_later_format_are_refused(tmp_path):
    save_file(load_file(WEIGHTS_FILE), tmp_path / "later", {"format_version": "2"})
    with pytest.raises(OdinError, match="format version 2"):
        read_resampler(tmp_path / "later")


def test_strays_go_only_when_asked():
    rng = np.random.default_rng(0)
    strays = rng.uniform(-3, 3, (150, 3))
    strays = np.concatenate([strays[np.abs(np.linalg.norm(strays, axis=1) - 1) > 0.3], sphere(10) / 50 + 2])
    cloud = np.concatenate([sphere(2000, 0.01), strays])
    assert len(run(cloud).points) == len(cloud)
    points = run(cloud, drop_strays=True).points
    assert 1980 <= len(points) <= 2000
    assert np.abs(np.linalg.norm(points, axis=1) - 1).max() < 0.03


def test_frame_and_unit_do_not_matter():
    turn, origin = Rotation.from_rotvec([1, 2, 3]), np.array([6e5, 5e6, 200])
    noisy = sphere(1500, 0.03)
    moved = run(turn.apply(noisy) * 0.01 + origin).points
    back = turn.inv().apply((moved - origin) / 0.01)
    assert off_sphere(back) == pytest.approx(off_sphere(run(noisy).points), rel=0.1)


def test_the_seed_alone_decides_the_result():
    first, again, other = (run(sphere(400, 0.02), ratio=2, seed=seed).points for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_patches_leave_no_seams(monkeypatch):
    whole = run(sphere(1000, 0.03)).points
    monkeypatch.setattr(patches, "CPU_PATCH", 130)
    assert np.median(np.abs(run(sphere(1000, 0.03)).points - whole)) < 1e-4


def test_repeated_points_move_together():
    points = run(np.tile(sphere(500, 0.02), (3, 1))).points
    np.testing.assert_array_equal(points[:500], points[1000:])


@pytest.mark.parametrize(
    "cloud", [sphere(32), np.linspace(0, 1, 100)[:, None] * [1, 0, 0]], ids=["few", "line"]
)
@pytest.mark.parametrize("options", [{}, {"ratio": 2}, {"count": 1}])
def test_clouds_with_hardly_a_surface_give_finite_points(cloud, options):
    result = run(cloud, **options)
    assert np.isfinite([result.points, result.normals]).all()


def test_progress_only_rises_and_can_cancel():
    shares = []
    resample(Scan(sphere(300)), ResampleOptions(ratio=2), lambda stage, share: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)

    def cancel(stage, share):
        if share > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        resample(Scan(sphere(300)), ResampleOptions(), cancel)
    assert torch.is_grad_enabled()


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (sphere(10), {}, "at least 32"),
        (np.ones((100, 3)), {}, "there are 1"),
        (sphere(100), {"ratio": 17}, "at most 16"),
        (sphere(100), {"ratio": float("nan")}, "ratio"),
        (sphere(100), {"count": 0}, "at least 1"),
        (sphere(100), {"count": 1601}, "16 times"),
        (sphere(100), {"count": 50, "ratio": 2}, "not both"),
    ],
)
def test_bad_requests_are_refused_by_cause(points, options, cause):
    with pytest.raises(OdinError, match=cause):
        run(points, **options)
