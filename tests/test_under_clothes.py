import json

import numpy as np
import pytest
import torch
import trimesh
from people import person, posture, write_clips
from scipy.spatial import cKDTree

from odin_engine import Options, Scan, register, register_sequence
from odin_engine.body.asset import CPU, load_body
from odin_engine.cli import main
from odin_engine.fitting.fit import Fit
from odin_engine.fitting.matching import Target
from odin_engine.geometry.mesh import vertex_normals
from odin_engine.geometry.rotations import to_matrix
from odin_engine.registration.network.cells import view_from
from odin_engine.registration.network.tightness import mirrored_features
from odin_engine.registration.network.weights import load_tightness
from odin_engine.training.registration import tightness

OPTIONS = Options(quality="fast", unit="m")


def volume(vertices):
    return trimesh.Trimesh(vertices, load_body().faces.numpy(), process=False).volume


@pytest.fixture(scope="module")
def truth():
    return person(posture(left="A", right="A"))


@pytest.fixture(scope="module")
def dressed(truth):
    """In a rumpled jumper and trousers 15 mm thick, made otherwise than the training's."""
    x, y, z = load_body().template.numpy().T
    covered = (abs(x) < 0.62) & (y > -0.82) & ((y < 0.5) | (abs(x) > 0.1)) & (y < 0.56)
    mesh = trimesh.Trimesh(truth.vertices, load_body().faces.numpy(), process=False)
    smooth = trimesh.smoothing.filter_taubin(mesh.copy(), iterations=20)
    depths = 0.015 + 0.004 * np.sin(70 * (y + abs(x)) + 3 * np.sin(25 * z + 15 * x))
    cloth = smooth.vertices + depths[:, None] * smooth.vertex_normals
    return Scan(np.where(covered[:, None], cloth, truth.vertices), truth.faces)


@pytest.fixture(scope="module")
def result(dressed):
    return register(dressed, OPTIONS)


def test_the_bare_body_has_the_persons_volume_and_not_the_outfits(truth, dressed, result):
    assert volume(dressed.points) > 1.35 * volume(truth.vertices)
    assert volume(result.arrays()["bare_vertices"]) == pytest.approx(volume(truth.vertices), rel=0.16)


def test_the_offsets_still_reach_the_clothes(dressed, result):
    outside = trimesh.sample.sample_surface(trimesh.Trimesh(dressed.points, dressed.faces), 200_000, seed=0)[
        0
    ]
    distances = cKDTree(outside).query(result.best.vertices)[0]
    assert np.average(distances, weights=load_body().areas) < 0.003


def test_bare_skin_is_left_as_it_is_and_is_surer(truth, result):
    bare = register(truth.mesh(), OPTIONS).best
    assert volume(bare.bare_vertices) == pytest.approx(volume(truth.vertices), rel=0.025)
    assert bare.girth_spreads_m[3] < 0.6 * result.best.girth_spreads_m[3]


def test_a_sequence_shares_the_bare_shape(truth, dressed):
    for frame in register_sequence([dressed, dressed], OPTIONS):
        assert volume(frame.best.bare_vertices) == pytest.approx(volume(truth.vertices), rel=0.16)


def test_a_mirrored_scan_is_seen_as_the_mirror_image():
    body, flip = load_body(), torch.tensor([-1.0, 1, 1])
    heading = to_matrix(torch.tensor([[0.7, 0, 0]]))
    fit = Fit(heading, torch.zeros(1, 24, 3), torch.zeros(1, 96), torch.ones(1), torch.zeros(1, 3))
    skin = fit.posed(body).vertices[0]
    normals, off_midline = vertex_normals(skin, body.faces), (body.areas > 0) & (skin[:, 0].abs() > 1e-3)
    points = skin + torch.tensor([0.004, 0.002, 0]) + 0.005 * normals * (20 * skin[:, :1]).sin()
    one, other = (
        view_from(
            fit,
            body,
            Target.of(points * way, normals * way, skin[:, 0] ** 0).subset(off_midline),
            torch.zeros(1),
        ).features
        for way in (flip.abs(), flip)
    )
    assert (mirrored_features(one) - other).abs().mean() < 0.02 < 0.1 < (one - other).abs().mean()


def test_the_command_trains_weights_that_load_and_keeps_its_examples(tmp_path, monkeypatch):
    monkeypatch.setattr(tightness, "SCANS_PER_FILE", 4)
    command = [
        "train",
        "tightness",
        str(write_clips(tmp_path)),
        "--out",
        str(tmp_path / "run"),
        "--scans",
        "4",
    ]
    assert main([*command, "--steps", "1"]) == 0
    monkeypatch.delattr(tightness, "misfit_of")
    # A line of the log is a mean over its steps, and the early ones overshoot.
    for steps in ("10", "16"):
        assert main([*command, "--steps", steps]) == 0
    first, _, last = map(json.loads, (tmp_path / "run" / "log.jsonl").read_text().splitlines())
    assert last["loss"] < first["loss"]
    assert load_tightness(tmp_path / "run" / "tightness.safetensors", CPU).size.width == 64
