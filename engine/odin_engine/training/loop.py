"""The resumable training loop that every network shares."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from tqdm import trange

from odin_engine.formats.atomic import write_whole
from odin_engine.training.optimiser import make_optimisers

Network = TypeVar("Network", bound=nn.Module)

_WARM_UP_STEPS = 60
"""A few times the optimisers' momentum, which needs to settle."""
_DECAY_SHARE = 0.5
"""Of the steps, over which the rate falls to zero."""
_AVERAGED_STEPS = 100
"""The weights that are validated and kept are a running mean over about this many."""
_CHECKPOINT_NAME, _CHECKPOINT_VERSION = "checkpoint.pt", 2


@dataclass(frozen=True)
class Schedule:
    folder: Path
    """Holds the checkpoint and the log. A run resumes from what is there."""
    steps: int
    learning_rate: float
    validate_every: int = 250

    def rate_at(self, step: int) -> float:
        """Flat, then falling to zero, so that a run can be lengthened until the fall begins."""
        falling = (self.steps - step) / (_DECAY_SHARE * self.steps)
        return self.learning_rate * min(1, (step + 1) / _WARM_UP_STEPS, falling)


def read_checkpoint(folder: Path) -> dict[str, Any] | None:
    """Its "parts" are the states of the network, its running mean and the optimisers."""
    path = folder / _CHECKPOINT_NAME
    return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None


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
    first, best = 0, float("inf")
    schedule.folder.mkdir(parents=True, exist_ok=True)
    if saved := read_checkpoint(schedule.folder):
        # Another version validated on other scans, so its best score says nothing here.
        first, best = saved["step"], saved["best"] if saved.get("version") == _CHECKPOINT_VERSION else best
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
            mean.lerp_(latest.detach(), 1 / min(_AVERAGED_STEPS, 1 + step / 10))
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
            with write_whole(schedule.folder / _CHECKPOINT_NAME) as file:
                states = [part.state_dict() for part in parts]
                torch.save(
                    {"version": _CHECKPOINT_VERSION, "step": done, "best": best, "parts": states}, file
                )
