"""Random MakeHuman people, from small children to heavy adults."""

import re
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odin_engine.geometry.up_axis import Z_UP_FROM

# anny's ages: 0.15 is about four years old, 0.67 is grown and 1 is old.
_CHILD_AGES, _ADULT_AGES = (0.12, 0.6), (0.62, 1.0)
_CHILD_SHARE = 0.15
"""Of the people: enough for the shape space to hold children, while its mean stays an adult."""
_LOPSIDED = re.compile(r"^(head|hip|mouth|neck|nose|torso)-trans-out|^head-angle-out|^[lr]-(foot|hand)-trans")
"""MakeHuman's changes that would break the symmetry."""


def random_people(
    model: Any, count: int, rng: np.random.Generator
) -> tuple[Float[Tensor, "count verts 3"], Float[Tensor, "count bones 3"]]:
    """Vertices and bone heads of symmetric people in MakeHuman's A pose, Y up."""
    child = rng.random(count) < _CHILD_SHARE
    traits = {label: rng.beta(1.2, 1.2, count) for label in model.phenotype_labels}
    traits["age"] = np.where(child, rng.uniform(*_CHILD_AGES, count), rng.uniform(*_ADULT_AGES, count))
    traits["gender"] = rng.beta(0.4, 0.4, count)
    traits["height"] = rng.normal(0.39, 0.09, count).clip(0, 1)

    boldness = rng.uniform(0.1, 0.5, count)
    fatness = np.where(rng.random(count) < 0.15, rng.uniform(0, 1.2, count), 0) * ~child
    heavy = re.compile("fat|(waist|hips|thigh|bust|neck)-circ|buttocks|pregnant")
    amounts: dict[str, Any] = {}
    changes = {}
    for label in model.local_change_labels:
        if not _LOPSIDED.search(label):
            drawn = rng.normal(0, boldness) * np.where(child, 0.5, 1) + fatness * bool(heavy.search(label))
            changes[label] = amounts.setdefault(re.sub("^[lr]-", "", label), drawn)

    people = model(
        phenotype_kwargs={label: torch.tensor(value) for label, value in traits.items()},
        local_changes_kwargs={label: torch.tensor(value) for label, value in changes.items()},
    )
    turn = torch.tensor(Z_UP_FROM["Y"].as_matrix().round()).float()
    vertices, heads = (people[key].float() @ turn for key in ("rest_vertices", "rest_bone_heads"))
    return vertices, heads
