"""Batches and what a GPU does differently, on a pretended one and, where there is one, a real one."""

import re
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from people import person, posture, write_clips
from pretend_gpu import pretend_gpu
from safetensors.torch import load_file
from scipy.spatial import cKDTree
from stand_ins import model_arrays, write_model

from odin_engine import (
    OdinError,
    Options,
    ResampleOptions,
    Scan,
    device,
    refine,
    register,
    register_many,
    register_sequence,
    resample,
)
from odin_engine.body.angles import limits
from odin_engine.cli import main
from odin_engine.commands import check_gpu
from odin_engine.errors import OdinWarning
from odin_engine.fitting import terms
from odin_engine.geometry import neighbours
from odin_engine.pipeline import own_models, sequences
from odin_engine.registration.effort import EFFORTS
from odin_engine.resampling import normalised

FAST = Options(quality="fast", device="cpu")


def apart_mm(first, second):
    return 1000 * np.linalg.norm(first.vertices - second.vertices, axis=1).mean()


@pytest.fixture(scope="module")
def scans():
    """Whole and partial, of unequal sizes, with one hypothesis and with several."""
    truth, seated = person(), person(posture("on a chair", "A", "overhead"))
    return [truth.mesh(), Scan(seated.cloud(900)), Scan(truth.cloud(2500, keep=truth.rest[:, 0] > -0.24))]


@pytest.mark.parametrize("options", [FAST, replace(FAST, unit="m", fingers=True)])
def test_a_scan_gives_in_a_batch_what_it_gives_alone(scans, options):
    together = list(register_many(scans, options, batch_size=3))
    assert max(len(one.hypotheses) for one in together) > 1
    for scan, batched in zip(scans, together, strict=True):
        for first, second in zip(register(scan, options).hypotheses, batched.hypotheses, strict=True):
            assert apart_mm(first, second) < 1
            assert first.confidence == pytest.approx(second.confidence, abs=0.02)


def test_bad_scans_in_a_batch_leave_the_others_their_results_in_order(scans, tmp_path):
    huge = Scan(scans[1].points * 100)
    batch = [tmp_path / "none.ply", scans[1], huge, Scan(np.eye(3)), Scan(scans[1].points + 10)]
    missing, first, too_tall, too_few, second = register_many(batch, replace(FAST, unit="m"), batch_size=4)
    assert isinstance(missing, OdinError)
    assert "Check the unit" in str(too_tall) and "Too few points" in str(too_few)
    assert second.best.joints - first.best.joints == pytest.approx(10, abs=0.005)


@pytest.fixture
def full_gpu(monkeypatch):
    """A GPU that is offered, and has no room for the first thing put on it."""

    def refusing(function):
        def call(*arguments):
            if torch.device("cuda") in [one for one in arguments if isinstance(one, torch.device)]:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
            return function(*arguments)

        return call

    monkeypatch.setattr(device, "cuda_obstacle", lambda: None)
    monkeypatch.setattr(own_models, "load_models", refusing(own_models.load_models))
    monkeypatch.setattr(normalised.NormalisedCloud, "of", refusing(normalised.NormalisedCloud.of))


@pytest.mark.parametrize(
    "job",
    [
        lambda scan, name: register(scan, replace(FAST, device=name)).best.vertices,
        lambda scan, name: next(register_many([scan], replace(FAST, device=name))).best.vertices,
        lambda scan, name: register_sequence([scan, scan], replace(FAST, device=name))[1].best.vertices,
        lambda scan, name: resample(scan, ResampleOptions(device=name)).points,
    ],
)
def test_out_of_gpu_memory_a_job_is_done_on_the_cpu_and_says_so_once(job, scans, full_gpu):
    with pytest.warns(OdinWarning, match="ran out of memory") as said:
        result = job(scans[1], "auto")
    assert [warning.category for warning in said].count(OdinWarning) == 1
    assert np.array_equal(result, job(scans[1], "cpu"))


def test_a_sequence_keeps_its_shape_when_the_gpu_fills_up_part_way(scans, monkeypatch):
    calls = iter(range(10))

    def filling_up(options):
        if options.device == "cuda" and next(calls) == 1:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
        return own_models.models_for(replace(options, device="cpu"))

    monkeypatch.setattr(device, "cuda_obstacle", lambda: None)
    monkeypatch.setattr(sequences, "models_for", filling_up)
    monkeypatch.setattr(own_models, "choose_device", lambda name: torch.device("cpu"))
    with pytest.warns(OdinWarning):
        first, *later = register_sequence([scans[1]] * 3, replace(FAST, device="auto"))
    assert next(calls) == 2
    assert all(np.array_equal(first.best.betas, one.best.betas) for one in later) and len(later) == 2


def test_other_faults_of_a_gpu_are_not_hidden(monkeypatch):
    def job(name):
        raise RuntimeError(f"an illegal memory access on {name}")

    monkeypatch.setattr(device, "cuda_obstacle", lambda: None)
    with pytest.raises(RuntimeError, match="on cuda"):
        device.with_cpu_fallback("auto", job)


@pytest.fixture(params=["pretend", "real"])
def gpu(request, monkeypatch):
    if request.param == "real" and device.cuda_obstacle():
        pytest.skip("needs CUDA")
    with pretend_gpu(monkeypatch) if request.param == "pretend" else nullcontext():
        yield


def test_the_gpu_refuses_tensors_that_stray(gpu):
    there = torch.ones(3, device="cuda")
    for mistake in (there.numpy, lambda: there + torch.ones(3), lambda: torch.ones(3)[there.long()]):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()
    assert (there.cpu() + torch.ones(3)).numpy().tolist() == [2, 2, 2]


def test_a_stray_tensor_planted_in_the_fit_is_caught(gpu, scans, monkeypatch):
    assert device.choose_device("cuda").type == "cuda"
    monkeypatch.setattr(terms, "limits", lambda names, _: limits(names, torch.device("cpu")))
    with pytest.raises(RuntimeError, match="same device"):
        register(scans[1], replace(FAST, device="cuda"))


def test_a_batch_on_the_gpu_agrees_with_the_cpu(gpu, scans):
    options = replace(FAST, fingers=True, skin=True, unit="m")
    for scan, batched in zip(scans, register_many(scans, replace(options, device="cuda")), strict=True):
        assert apart_mm(register(scan, options).best, batched.best) < 2


def test_refining_and_tracking_on_the_gpu_agree_with_the_cpu(gpu):
    noisy = Scan(person().cloud(1200, 0.014))
    frames = register(noisy, FAST).best.joint_frames
    for job in (partial(refine, noisy, frames), lambda options: register_sequence([noisy] * 2, options)[1]):
        assert apart_mm(*(job(replace(FAST, device=name, height_m=1.7)).best for name in ("cpu", "cuda"))) < 3


def test_a_linked_model_on_the_gpu_agrees_with_the_cpu(gpu, scans, tmp_path):
    model = write_model(tmp_path / "SMPLH_MALE.npz", model_arrays("smplh"))
    options = replace(FAST, body=model, cache=tmp_path, fingers=True, skin=True)
    assert apart_mm(*(register(scans[1], replace(options, device=name)).best for name in ("cpu", "cuda"))) < 2


@pytest.mark.parametrize("ratio", [0.3, 1, 2])
def test_resampling_on_the_gpu_agrees_with_the_cpu(gpu, scans, ratio):
    scan = Scan(scans[1].points, colours=np.ones_like(scans[1].points))
    cpu, cuda = (
        resample(scan, ResampleOptions(ratio, drop_strays=True, device=name)) for name in ("cpu", "cuda")
    )
    assert np.median(cKDTree(cpu.points).query(cuda.points)[0]) < 1e-3


@pytest.fixture
def check(monkeypatch, capsys):
    """A short `odin check-gpu`: its exit status, and what it printed and complained of."""
    monkeypatch.setattr(check_gpu, "_RUNS", 1)
    monkeypatch.setitem(EFFORTS, "balanced", EFFORTS["fast"])
    return lambda: (main(["check-gpu", "--scans", "2", "--points", "600"]), *capsys.readouterr())


def test_the_check_times_each_job_on_both_devices_and_finds_them_agreed(gpu, check):
    status, table, _ = check()
    assert status == 0 and "agrees with the CPU" in table
    for name, speed in (("One scan", "s"), ("A batch of 2", "scans/s"), ("Denoising 600 points", "s")):
        assert re.search(rf"{name}( +[\d.]+ {speed}){{2}} +[\d.]+ GB +[\d.]+ mm", table)


@pytest.fixture
def only_denoising(monkeypatch):
    trials = check_gpu._trials
    monkeypatch.setattr(check_gpu, "_trials", lambda *sizes: [*trials(*sizes)][2:])


def test_the_check_names_the_job_that_a_faulty_gpu_gets_wrong(gpu, check, only_denoising, monkeypatch):
    query = neighbours.AllPairs.query
    monkeypatch.setattr(
        neighbours.AllPairs, "query", lambda index, rows, count: query(index, rows + 0.2, count)
    )
    status, table, complaint = check()
    assert status == 1 and "agrees" not in table and "not agree with the CPU in: Denoising" in complaint


def test_the_check_does_not_time_the_cpu_in_a_full_gpus_place(gpu, full_gpu, check, only_denoising):
    status, table, complaint = check()
    assert status == 1 and "Denoising" not in table and "ran out of memory" in complaint


def test_without_a_gpu_the_check_says_why(check, monkeypatch):
    monkeypatch.setattr(device, "cuda_obstacle", lambda: "The NVIDIA driver is too old.")
    status, table, complaint = check()
    assert status == 1 and not table and "driver is too old" in complaint


@pytest.fixture(params=["registration", "resampler", "tightness"])
def train(request, tmp_path, monkeypatch):
    """Two steps on the GPU, and the weights that they give."""
    model = request.param
    monkeypatch.setattr("odin_engine.training.registration.run.VALIDATION_BATCHES", 1)
    monkeypatch.setattr("odin_engine.training.resampler.run.VALIDATION_SHAPES", 1)
    monkeypatch.setattr("odin_engine.training.registration.tightness.SCANS_PER_FILE", 1)
    monkeypatch.setattr("odin_engine.training.registration.tightness._BATCH_SIZE", 2)
    size = {"registration": "--batch-size", "resampler": "--shapes", "tightness": "--scans"}[model]
    data = [size, "1"] if model == "resampler" else [str(write_clips(tmp_path)), size, "2"]

    def run():
        assert main(["train", model, *data, "--out", str(tmp_path), "--steps", "2", "--device", "cuda"]) == 0
        return load_file(tmp_path / f"{model}.safetensors")

    return run


@pytest.mark.filterwarnings("ignore:.*Disabling autocast")
def test_training_runs_on_the_gpu(gpu, train):
    assert all(rows.isfinite().all() for rows in train().values())


@pytest.mark.filterwarnings("ignore:.*Disabling autocast")
def test_a_network_that_training_left_on_the_cpu_is_caught(gpu, train, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "to", lambda network, device: network)
    with pytest.raises(RuntimeError, match="same device"):
        train()
