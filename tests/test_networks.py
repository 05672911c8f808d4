"""How the networks are run: as one graph, in reduced precision, cut short, and with a part left out."""

import pytest
import torch
from people import person
from torch.fx.experimental.proxy_tensor import make_fx

from odin_engine import precision
from odin_engine.body.asset import CPU
from odin_engine.geometry import neighbours
from odin_engine.registration.network.ablated import PARTS, compact_denoiser
from odin_engine.registration.network.compact import CompactDenoiser
from odin_engine.registration.network.weights import WEIGHTS_FILE, load_denoiser, save_denoiser
from odin_engine.registration.predict.diffusion import reverse_diffuse
from odin_engine.resampling.network import Resampler
from odin_engine.resampling.normalised import NormalisedCloud
from odin_engine.resampling.restoration import restore_surface
from odin_engine.resampling.weights import WEIGHTS_FILE as RESAMPLER_FILE
from odin_engine.resampling.weights import read_resampler


@pytest.fixture
def network():
    return load_denoiser(WEIGHTS_FILE, CPU).requires_grad_(False)


def cloud(noise=0.0):
    return torch.tensor(person().cloud(2048, noise)).float()[None]


def noise(steps, seed=0):
    return torch.randn(steps, 1, 128, 3, generator=torch.Generator().manual_seed(seed))


def diffused(network, points, drawn, hasty=False):
    patches = network.cut(points)
    sampled = reverse_diffuse(network, network.encode(patches.members), drawn, hasty=hasty)
    return patches.centre + patches.radius * sampled


def apart_mm(first, second):
    return 1000 * float((first - second).norm(dim=-1).mean())


def test_diffusion_is_one_graph_that_neither_reads_nor_sends_a_value(network, monkeypatch):
    """Fake tensors hold no values, so tracing with them fails on any read or shape that depends on one."""
    monkeypatch.setattr(neighbours, "_Trees", neighbours.AllPairs)
    monkeypatch.setattr("odin_engine.registration.network.patches._PATCHES", 16)
    network.encoder = network.encoder[:1]
    trace = make_fx(
        lambda *given: diffused(network, *given), tracing_mode="fake", _allow_non_fake_inputs=True
    )
    graph = trace(torch.zeros(1, 2048, 3), torch.zeros(2, 1, 128, 3))
    assert "lift_fresh" not in graph.code, "a tensor is made from the host's numbers"
    points = cloud()
    assert torch.equal(graph(points, noise(2)), diffused(network, points, noise(2)))


def test_haste_halves_the_work_and_gives_a_plain_pose_the_same_sample(network):
    points, blocks = cloud(), []
    for block in network.blocks:
        block.register_forward_hook(lambda *_: blocks.append(1))
    short = diffused(network, points, noise(4), hasty=True)
    assert len(blocks) == 1 + 1 + 1 + 3
    assert apart_mm(short, diffused(network, points, noise(4))) < 2


def test_bfloat16_moves_the_samples_and_the_surface_little(network, monkeypatch):
    monkeypatch.setattr(precision, "product_dtype", lambda device: torch.bfloat16)
    points = cloud(0.005)
    single = diffused(network, points, noise(2))
    assert 0 < apart_mm(single, diffused(precision.for_inference(network, CPU), points, noise(2))) < 2

    patch, resampler = NormalisedCloud.of(points[0].numpy(), CPU), read_resampler(RESAMPLER_FILE)
    with torch.no_grad():
        single, reduced = (
            restore_surface(prepare(resampler), patch.points[:500], 500, lambda *_: None).surfels.points
            for prepare in (Resampler.eval, lambda network: precision.for_inference(network, CPU))
        )
    assert 0 < patch.size * apart_mm(single, reduced) < 0.3


def test_a_cpu_without_bfloat16_keeps_single_precision(network, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert {rows.dtype for rows in precision.for_inference(network, CPU).parameters()} == {torch.float32}


@pytest.mark.parametrize("part", PARTS)
def test_an_ablated_network_comes_back_from_its_file_without_that_part(part, network, tmp_path):
    ablated = compact_denoiser(**vars(network.size), **{part: False})
    ablated.load_state_dict(network.state_dict())
    save_denoiser(ablated, tmp_path / "ablated.safetensors")
    loaded, points = load_denoiser(tmp_path / "ablated.safetensors", CPU).requires_grad_(False), cloud()
    first, second = (diffused(loaded, points, noise(2, seed)) for seed in range(2))
    assert type(network) is CompactDenoiser and first.isfinite().all()
    assert torch.equal(first, second) == (part == "diffusion")
    assert apart_mm(first, diffused(network, points, noise(2))) > (0 if part == "diffusion" else 50)
