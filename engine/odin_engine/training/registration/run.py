"""Training a denoiser."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader

from odin_engine.body.asset import load_body
from odin_engine.registration.network.ablated import compact_denoiser
from odin_engine.registration.network.compact import CompactDenoiser
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.network.paper import PaperDenoiser, PaperSize
from odin_engine.registration.network.weights import load_denoiser, save_denoiser
from odin_engine.registration.predict.diffusion import sample
from odin_engine.training.clips import load_clips
from odin_engine.training.loop import Schedule, read_checkpoint, train
from odin_engine.training.precision import matmul_precision, train_in_bfloat16
from odin_engine.training.registration.dress import Wardrobe
from odin_engine.training.registration.examples import Batch, Examples, choose_landmarks
from odin_engine.training.registration.garments import load_garments
from odin_engine.training.registration.objectives import LOSSES, CosineSchedule, Loss, paper_optimisers
from odin_engine.training.registration.people import people_of

VALIDATION_BATCHES = 24
"""384 scans at the default size, which costs as much as about 40 steps."""
_VALIDATIONS, _FEWEST_STEPS_BETWEEN = 12, 250
"""In a run. The rate falls to zero, so the last is usually the best."""
_LOST_CM = 12.0
"""A sample that is further off than this on average has a limb or the trunk the wrong way round."""


@dataclass(frozen=True)
class Run:
    clips: Path
    out: Path
    steps: int
    batch_size: int = 16
    preset: str = "compact"
    without: str | None = None
    """A switch of CompactSize to turn off, for an ablation."""
    learning_rate: float | None = None
    start: Path | None = None
    seed: int = 0
    compiled: bool = False
    bfloat16: bool = False
    body: Path | None = None
    """A user's own model, to draw the people from."""
    gender: str | None = None
    garments: Path | None = None
    """A folder of MakeHuman's, to wear beside the generated ones."""


def first_network(run: Run, device: torch.device) -> Denoiser:
    torch.manual_seed(run.seed)
    # A run that began without the grouping head resumes without it, as its optimisers have no state for it.
    saved = read_checkpoint(run.out)
    grouping = saved is None or any(key.startswith("grouping.") for key in saved["parts"][0])
    if run.start is not None:
        start = load_denoiser(run.start, device)
        if not isinstance(start, CompactDenoiser):
            return start
        # Weights of format 1 have no grouping head, which then starts afresh.
        grown = type(start)(replace(start.size, grouping=grouping))
        grown.load_state_dict(start.state_dict(), strict=False)
        return grown.to(device)
    switches = {"grouping": grouping} | ({run.without: False} if run.without else {})
    network = PaperDenoiser(PaperSize()) if run.preset == "paper" else compact_denoiser(**switches)
    network.landmarks.copy_(choose_landmarks(load_body(), len(network.landmarks)))
    return network.to(device)


def _loss_of(network: Denoiser, run: Run, device: torch.device) -> Loss:
    loss = LOSSES[network.preset]
    if run.bfloat16:
        train_in_bfloat16(network)
    if not (run.bfloat16 and device.type == "cpu"):
        return torch.compile(loss) if run.compiled else loss
    # A CPU's fused attention always multiplies with MKL, so it is spelt out, and must not be fused again.
    return sdpa_kernel(SDPBackend.MATH)(
        torch.compile(loss, options={"pattern_matcher": False}) if run.compiled else loss
    )


@matmul_precision("highest")
def _validation_figures(network: Denoiser, batches: list[Batch]) -> dict[str, float]:
    """The error of one sample's ordered points, on people scaled to 1.7 m."""
    rng, errors = np.random.default_rng(0), []
    for batch in batches:
        found = sample(network, network.encode(batch.members), len(batch.members), 4, [rng])
        errors.append(100 * batch.radius_m * (found[:, None] - batch.ordered).norm(dim=-1).mean(-1).amin(1))
    cm = torch.cat(errors)
    # Chosen by the capped mean, since one lost scan more or less would decide the plain one.
    return {
        "capped_cm": cm.clamp_max(_LOST_CM).mean().item(),
        "mean_cm": cm.mean().item(),
        "median_cm": cm.median().item(),
        "lost": (cm > _LOST_CM).float().mean().item(),
    }


def train_denoiser(run: Run, device: torch.device) -> None:
    """The weights that validate best go to registration.safetensors in the run's folder."""
    training, held_out = load_clips(run.clips)
    network = first_network(run, device)
    wardrobe = Wardrobe(
        people_of(run.body, run.gender), load_garments(run.garments) if run.garments else None
    )
    examples = Examples(training, network, run.batch_size, run.seed + 1, wardrobe)
    unseen = Examples(held_out, network, run.batch_size, 0, wardrobe)
    validation = [unseen[number].to(device) for number in range(VALIDATION_BATCHES)]
    loss = _loss_of(network, run, device)
    batches: Iterator[Batch] | None = None

    def loss_at(step: int) -> Tensor:
        nonlocal batches
        # Beside a GPU the cores are free to make scans. Without one they are busy training.
        workers = 0 if device.type == "cpu" else torch.get_num_threads()
        batches = batches or iter(
            DataLoader(
                examples,
                None,
                sampler=range(step, run.steps),
                num_workers=workers,
                generator=torch.Generator(),
            )
        )
        with matmul_precision("highest"):
            batch = next(batches).to(device)
        time = (torch.arange(run.batch_size, device=device) + torch.rand(1, device=device)) / run.batch_size
        return loss(network, batch, time, torch.randn_like(batch.ordered[:, 0]))

    between = max(run.steps // _VALIDATIONS, _FEWEST_STEPS_BETWEEN)
    schedule, optimisers = Schedule(run.out, run.steps, run.learning_rate or 4e-3, between), None
    if isinstance(network, PaperDenoiser):
        schedule = CosineSchedule(run.out, run.steps, run.learning_rate or 5e-4)
        optimisers = paper_optimisers(network, schedule.learning_rate)
    with matmul_precision("medium" if run.bfloat16 else "highest"):
        train(
            network,
            schedule,
            loss_at,
            lambda average: _validation_figures(average, validation),
            lambda average: save_denoiser(average, run.out / "registration.safetensors"),
            optimisers,
        )
