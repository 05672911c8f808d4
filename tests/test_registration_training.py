import json
from copy import deepcopy

import pytest
import torch
from people import person, write_clips
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation

from odin_engine import Options, Scan, register
from odin_engine.body.angles import limits, to_rotations
from odin_engine.body.asset import CPU, load_body
from odin_engine.body.collision import fill_with_balls
from odin_engine.body.model import chain
from odin_engine.cli import main
from odin_engine.errors import OdinError
from odin_engine.fitting.chamfer import ChamferConfig
from odin_engine.registration.effort import EFFORTS, Effort
from odin_engine.registration.fit.schedule import ChamferDescent
from odin_engine.registration.network.weights import WEIGHTS_FILE, load_denoiser
from odin_engine.registration.predict.prediction import Sampling
from odin_engine.training import loop
from odin_engine.training.clips import load_clips
from odin_engine.training.optimiser import make_optimisers
from odin_engine.training.poses import HARD_SQUEEZE_M, random_poses
from odin_engine.training.precision import train_in_bfloat16
from odin_engine.training.registration import run
from odin_engine.training.registration.examples import Examples
from odin_engine.training.registration.objectives import compact_loss


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("clips"))


@pytest.fixture(scope="module")
def network():
    return load_denoiser(WEIGHTS_FILE, CPU).requires_grad_(False)


@pytest.fixture(autouse=True)
def short_validation(monkeypatch):
    monkeypatch.setattr(run, "VALIDATION_BATCHES", 1)


def train(clips, out, *flags):
    assert main(["train", "registration", str(clips), "--out", str(out), "--batch-size", "2", *flags]) == 0


def test_turning_the_scan_turns_the_answer(network):
    points, noisy = (
        torch.tensor(person().cloud(2048)).float()[None],
        torch.randn(1, 128, 3, generator=torch.manual_seed(0)),
    )
    turn, members = (
        torch.tensor(Rotation.random(random_state=0).as_matrix()).float(),
        network.cut(points).members,
    )
    plain, turned = (
        network(noisy @ m, torch.ones(1), network.encode(members @ m))[-1] for m in (torch.eye(3), turn)
    )
    assert (plain @ turn - turned).abs().max() < 1e-3


def test_a_mirrored_batch_is_labelled_as_truly_as_a_fresh_one(clips, tmp_path):
    network = run.first_network(run.Run(clips, tmp_path, 1, start=WEIGHTS_FILE), CPU).requires_grad_(False)
    batch = Examples(load_clips(clips)[0], network, 8, 0)[0]
    time, noise = torch.linspace(0, 1, 8), torch.randn(8, 128, 3, generator=torch.manual_seed(0))
    fresh, mirrored = (float(compact_loss(network, one, time, noise)) for one in (batch, batch.mirrored()))
    assert fresh < 2 and mirrored == pytest.approx(fresh, rel=0.3)


def test_widened_poses_keep_to_human_limits_and_out_of_themselves(clips):
    body = load_body(hands=True)
    angles, (low, high) = random_poses(load_clips(clips)[0], 300, 0).angles, limits(body.joint_names, CPU)
    assert ((low <= angles) & (angles <= high)).all() and angles[:, 4, 0].max() > 2.4
    balls = fill_with_balls(body)
    centres = balls.centres(*chain(to_rotations(angles, body.joint_names), body.joint_template, body.parents))
    assert balls.overlaps_m(centres).max() <= HARD_SQUEEZE_M


@pytest.fixture
def one_thread():
    """Several threads add up gradients in an order that changes from run to run."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_an_interrupted_run_resumes_to_the_same_weights(clips, tmp_path, monkeypatch, one_thread):
    monkeypatch.setattr(run, "_FEWEST_STEPS_BETWEEN", 2)
    train(clips, tmp_path / "whole", "--steps", "4")
    with monkeypatch.context() as patch:
        rate_at = loop.Schedule.rate_at
        patch.setattr(loop.Schedule, "rate_at", lambda self, step: rate_at(self, step) / (step < 3))
        with pytest.raises(ZeroDivisionError):
            train(clips, tmp_path / "cut", "--steps", "4")
    train(clips, tmp_path / "cut", "--steps", "4")
    whole, cut = (torch.load(tmp_path / name / "checkpoint.pt")["parts"][0] for name in ("whole", "cut"))
    assert all(torch.allclose(whole[key], cut[key], atol=1e-6) for key in whole)


def test_training_carries_on_from_the_shipped_weights_alone(clips, tmp_path):
    train(clips, tmp_path, "--steps", "1", "--batch-size", "7", "--bfloat16", "--start", str(WEIGHTS_FILE))
    assert json.loads((tmp_path / "log.jsonl").read_text())["median_cm"] < 5
    before, after = load_file(WEIGHTS_FILE), load_file(tmp_path / "registration.safetensors")
    assert not torch.equal(before["summarise.weight"], after["summarise.weight"])


def test_the_papers_preset_trains_and_registers_through_the_same_commands(clips, tmp_path, monkeypatch):
    train(clips, tmp_path, "--steps", "1", "--preset", "paper")
    paper = load_denoiser(tmp_path / "registration.safetensors", CPU)
    assert len(paper.landmarks.unique()) + 24 == 689
    monkeypatch.setitem(EFFORTS, "paper", Effort(Sampling(1, 2, 1), ChamferDescent(ChamferConfig(2)), 4096))
    untrained = Options(quality="paper", weights=tmp_path / "registration.safetensors")
    assert register(Scan(person().cloud()), untrained).best.confidence < 0.5


def test_the_papers_refinement_fits_the_scan(monkeypatch):
    monkeypatch.setitem(EFFORTS, "paper", Effort(Sampling(1, 8, 1), ChamferDescent(ChamferConfig(60)), 4096))
    truth = person()
    assert truth.error_cm(register(truth.mesh(), Options(quality="paper")).best.vertices) < 2.5


def write_as_version_1(path, version="1"):
    """The shipped weights in the file that 0.2.0 wrote: no grouping head, and no word of one."""
    architecture = (
        '{"width": 128, "channels": 24, "heads": 6, "hidden": 320, "encoder_blocks": 6, "denoiser_blocks": 3,'
        ' "landmarks": 104, "position_codes": true, "local_features": true, "diffusion": true}'
    )
    tensors = {key: value for key, value in load_file(WEIGHTS_FILE).items() if "grouping" not in key}
    save_file(tensors, path, {"format_version": version, "architecture": architecture, "preset": "compact"})
    return path


def test_weights_from_the_first_format_still_register(tmp_path):
    truth, options = (
        person(),
        Options(quality="fast", weights=write_as_version_1(tmp_path / "old.safetensors")),
    )
    assert truth.error_cm(register(truth.mesh(), options).best.vertices) < 2.5


def test_weights_from_a_later_format_are_refused_by_name(tmp_path):
    with pytest.raises(OdinError, match="format 99, from a later ODin"):
        load_denoiser(write_as_version_1(tmp_path / "new.safetensors", "99"), CPU)


def test_a_run_that_began_in_the_first_format_resumes(clips, tmp_path):
    old = load_denoiser(write_as_version_1(tmp_path / "old.safetensors"), CPU)
    parts = [part.state_dict() for part in (old, old, *make_optimisers(old, 1e-3))]
    torch.save({"step": 1, "best": 0.1, "parts": parts}, tmp_path / "checkpoint.pt")
    train(clips, tmp_path, "--steps", "2")
    assert json.loads((tmp_path / "log.jsonl").read_text())["median_cm"] < 8
    assert (tmp_path / "registration.safetensors").exists()


def test_bfloat16_layers_change_the_loss_little_and_inference_not_at_all(clips, network):
    batch, rounded = Examples(load_clips(clips)[0], network, 2, 0)[0], deepcopy(network)
    time, noise = torch.tensor([0.2, 0.8]), torch.randn(2, 128, 3, generator=torch.manual_seed(0))
    train_in_bfloat16(rounded)
    exact = float(compact_loss(network, batch, time, noise))
    assert 0 < abs(float(compact_loss(rounded.train(), batch, time, noise)) - exact) < 0.05 * exact
    assert float(compact_loss(rounded.eval(), batch, time, noise)) == exact
