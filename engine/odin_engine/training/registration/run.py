"""Training the denoiser."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from odin_engine.body.asset import load_body
from odin_engine.registration.diffusion import LOUDEST, QUIETEST, sample
from odin_engine.registration.network.denoiser import Architecture, Denoiser
from odin_engine.registration.network.weights import load_denoiser, save_denoiser
from odin_engine.training.clips import load_clips
from odin_engine.training.loop import Schedule, train
from odin_engine.training.registration.examples import Batch, Examples, choose_landmarks

VALIDATION_SCANS = 192
LOST_CM = 12.0


def distance(a: Tensor, b: Tensor, dim: int = -1) -> Tensor:
    """Not squared, so that the many near misses count for as much as the few lost limbs."""
    return ((a - b).square().sum(dim) + 1e-4).sqrt()


def batch_loss(network: Denoiser, batch: Batch, sigma: Tensor, noise: Tensor) -> Tensor:
    scan = network.encode(batch.members)
    errors = distance(network(batch.ordered + sigma[:, None, None] * noise, sigma, scan), batch.ordered)
    denoising = errors[-1].mean() + 0.25 * errors[:-1].mean()
    # Every patch is also asked what it is: far more signal a scan than the ordered points give alone.
    reading = network.read(scan)
    on_body = 1 - batch.parts[..., -1]
    parts = cross_entropy(reading.part_logits.flatten(0, 1), batch.parts.flatten(0, 1))
    places = (distance(reading.rest_places, batch.rest_places) * on_body).mean()
    axes = (distance(reading.axes, batch.axes, -2).mean(-1) * on_body).mean()
    return 3 * denoising + 0.3 * parts + places + axes


def validation_figures(network: Denoiser, batches: list[Batch]) -> dict[str, float]:
    """The error of one sample's ordered points, on people scaled to 1.7 m."""
    generator = torch.Generator().manual_seed(0)
    errors = []
    for batch in batches:
        noise = torch.randn(batch.ordered.shape, generator=generator).to(batch.ordered.device)
        found = sample(network, network.encode(batch.members), noise, steps=4)
        errors.append(100 * batch.radius_m * (found - batch.ordered).norm(dim=-1).mean(-1))
    cm = torch.cat(errors)
    return {
        "mean_cm": cm.mean().item(),
        "median_cm": cm.median().item(),
        "lost": (cm > LOST_CM).float().mean().item(),
    }


def train_denoiser(
    clips: Path,
    schedule: Schedule,
    device: torch.device,
    batch_size: int,
    start: Path | None,
    compiled: bool,
    seed: int,
) -> None:
    """Train from scratch or from the weights `start`; the best go to registration.safetensors in the folder."""
    training, held_out = load_clips(clips)
    if start is None:
        torch.manual_seed(seed)
        network = Denoiser(Architecture()).to(device)
        network.landmarks.copy_(choose_landmarks(load_body()))
    else:
        network = load_denoiser(start, device)
    examples = Examples(training, network.landmarks, batch_size, seed + 1)
    unseen = Examples(held_out, network.landmarks, 16, 0)
    validation = [Batch(*(rows.to(device) for rows in unseen[n])) for n in range(VALIDATION_SCANS // 16)]
    loss = torch.compile(batch_loss) if compiled else batch_loss
    batches: Iterator[Batch] | None = None

    def loss_at(step: int) -> Tensor:
        nonlocal batches
        # Beside a GPU the cores are free to make scans. Without one they are busy training.
        workers = 0 if device.type == "cpu" else torch.get_num_threads()
        batches = batches or iter(
            DataLoader(examples, None, sampler=range(step, schedule.steps), num_workers=workers)
        )
        batch = Batch(*(rows.to(device) for rows in next(batches)))
        # Spread evenly over the batch, and leaning to loud noise, where the pose is decided.
        quiet = ((torch.arange(batch_size, device=device) + torch.rand(1, device=device)) / batch_size) ** 1.3
        return loss(network, batch, LOUDEST * (QUIETEST / LOUDEST) ** quiet, torch.randn_like(batch.ordered))

    train(
        network,
        schedule,
        loss_at,
        lambda average: validation_figures(average, validation),
        lambda average: save_denoiser(average, schedule.folder / "registration.safetensors"),
    )
