"""Handling the rows of a batch with as few copies, and waits for a GPU, as they allow."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, starmap

import torch
from jaxtyping import Float
from torch import Tensor


def joined_rows(groups: Iterable[Sequence[Tensor]], dim: int = 0) -> list[Tensor]:
    """The first tensors of all the groups joined, then the second, and so on."""
    return [torch.cat(parts, dim) if parts[1:] else parts[0] for parts in zip(*groups, strict=True)]


def as_index(rows: list[int]) -> slice | list[int]:
    """A slice if the rows run on, since a list is copied to the device for each tensor that it indexes."""
    run = range(rows[0], rows[-1] + 1)
    return slice(run.start, run.stop) if rows == list(run) else rows


def runs_of(counts: Sequence[int]) -> list[slice]:
    """The rows of groups that follow each other."""
    return [*starmap(slice, pairwise(accumulate(counts, initial=0)))]


def per_row(values: Sequence[float], like: Tensor) -> Float[Tensor, " rows"]:
    """On the device of `like`. Equal values are filled in there, which no one has to wait for."""
    return like.new_full((len(values),), values[0]) if len(set(values)) == 1 else like.new_tensor(values)


def on_host(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Copies on the CPU, for one wait. They are all of one type."""
    flat = torch.cat([one.flatten() for one in tensors]).cpu()
    parts = flat.split([one.numel() for one in tensors])
    return [part.view(one.shape) for part, one in zip(parts, tensors, strict=True)]
