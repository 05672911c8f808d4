"""The resumable training loop that every network shares."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import trange

from odin_engine.formats.atomic import write_whole
from odin_engine.training.optimiser import make_optimisers

Network = TypeVar("Network", bound=nn.Module)

WARM_UP_STEPS = 60
DECAY_SHARE = 0.5
AVERAGED_STEPS = 100


@dataclass(frozen=True)
class Schedule:
    folder: Path
    """Holds the checkpoint and the log. A run resumes from what is there."""
    steps: int
    learning_rate: float
    validate_every: int = 250

    def rate_at(self, step: int) -> float:
        """Flat, then falling to zero, so that a run can be lengthened until the fall begins."""
        falling = (self.steps - step) / (DECAY_SHARE * self.steps)
        return self.learning_rate * min(1, (step + 1) / WARM_UP_STEPS, falling)


def train(
    network: Network,
    schedule: Schedule,
    loss_at: Callable[[int], Tensor],
    validate: Callable[[Network], dict[str, float]],
    keep: Callable[[Network], None],
    optimisers: list[torch.optim.Optimizer] | None = None,
) -> None:
    """Minimise `loss_at(step)`, and `keep` a running average of the weights whenever it scores best.

    The first figure that `validate` returns is the score; lower is better.
    """
    optimisers = optimisers or make_optimisers(network, schedule.learning_rate)
    shares = [optimiser.defaults["lr"] / schedule.learning_rate for optimiser in optimisers]
    average = deepcopy(network).eval().requires_grad_(False)
    parts: list[nn.Module | torch.optim.Optimizer] = [network, average, *optimisers]
    checkpoint, first, best = schedule.folder / "checkpoint.pt", 0, float("inf")
    schedule.folder.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        first, best = saved["step"], saved["best"]
        for part, state in zip(parts, saved["parts"], strict=True):
            part.load_state_dict(state)

    losses = []
    bar = trange(first, schedule.steps, initial=first, total=schedule.steps, desc="Training", mininterval=2)
    for step in bar:
        torch.manual_seed(step)
        loss = loss_at(step)
        network.zero_grad()
        loss.backward()
        if nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            for optimiser, share in zip(optimisers, shares, strict=True):
                optimiser.param_groups[0]["lr"] = share * schedule.rate_at(step)
                optimiser.step()
        for mean, latest in zip(average.parameters(), network.parameters(), strict=True):
            mean.lerp_(latest.detach(), 1 / min(AVERAGED_STEPS, 1 + step / 10))
        for kept, latest_buffer in zip(average.buffers(), network.buffers(), strict=True):
            kept.copy_(latest_buffer)
        losses.append(loss.item())
        bar.set_postfix(loss=losses[-1], refresh=False)

        done = step + 1
        if done % schedule.validate_every == 0 or done == schedule.steps:
            with torch.no_grad():
                figures = validate(average)
            if (score := next(iter(figures.values()))) < best:
                best = score
                keep(average)
            line = json.dumps({"step": done, "loss": sum(losses) / len(losses), **figures})
            losses.clear()
            bar.write(line)
            with (schedule.folder / "log.jsonl").open("a") as log:
                print(line, file=log)
            with write_whole(checkpoint) as file:
                torch.save({"step": done, "best": best, "parts": [part.state_dict() for part in parts]}, file)
