"""Training the resampler."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from numpy.random import default_rng
from torch import Tensor

from odin_engine.resampling.network import Resampler
from odin_engine.resampling.weights import WEIGHTS_FILE, read_resampler, save_resampler
from odin_engine.training.loop import Schedule, train
from odin_engine.training.resampler.bodies import body_shape
from odin_engine.training.resampler.examples import Example, join, random_example
from odin_engine.training.resampler.loss import bound
from odin_engine.training.resampler.shapes import Shape, generated_shape

BODY_SHARE = 0.18
TRAINING, VALIDATION, BATCHES = range(3)
VALIDATION_SHAPES = 12


@dataclass(frozen=True)
class Recipe:
    shapes: int = 240
    """How many to generate."""
    batch_size: int = 3
    meshes: tuple[Shape, ...] = ()
    """A user's own, which then make up half of the examples."""
    start: Path | None = None
    fixed_heat: bool = False
    seed: int = 0


@cache
def numbered_shape(*seed: int) -> Shape:
    rng = default_rng(seed)
    return body_shape(rng) if rng.random() < BODY_SHARE else generated_shape(rng)


def validation_examples(device: torch.device) -> list[Example]:
    rng = default_rng(VALIDATION)
    shapes = [numbered_shape(VALIDATION, number) for number in range(VALIDATION_SHAPES)]
    return [join([random_example(shape, rng) for _ in range(3)], device) for shape in shapes]


def validate(network: Resampler, examples: list[Example]) -> dict[str, float]:
    """The score leaves out the terms whose targets move with the learnt heat, so that runs compare."""
    bounds = [bound(network, example) for example in examples]
    terms = {name: sum(float(each[name]) for each in bounds) / len(bounds) for name in bounds[0]}
    return {"score": terms["restored"] + terms["reconstruction"], **terms}


def train_resampler(recipe: Recipe, schedule: Schedule, device: torch.device) -> None:
    """The best weights go to resampler.safetensors in the schedule's folder."""
    torch.manual_seed(recipe.seed)
    network = (read_resampler(recipe.start) if recipe.start else Resampler()).to(device)
    network.heat.requires_grad_(not recipe.fixed_heat)
    held_out = validation_examples(device)

    def loss_at(step: int) -> Tensor:
        rng = default_rng([BATCHES, recipe.seed, step])
        shapes = [
            recipe.meshes[rng.integers(len(recipe.meshes))]
            if recipe.meshes and rng.random() < 0.5
            else numbered_shape(TRAINING, recipe.seed, int(rng.integers(recipe.shapes)))
            for _ in range(recipe.batch_size)
        ]
        batch = join([random_example(shape, rng) for shape in shapes], device)
        return torch.stack(list(bound(network, batch).values())).sum()

    train(
        network,
        schedule,
        loss_at,
        lambda average: validate(average, held_out),
        lambda average: save_resampler(average, schedule.folder / WEIGHTS_FILE.name),
    )
