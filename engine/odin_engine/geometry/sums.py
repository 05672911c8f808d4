"""Adding rows into bins, with the same rounding every time."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def binned(
    values: Float[Tensor, "*sets rows dims"], bins: Int[Tensor, "*sets rows"], count: int
) -> Float[Tensor, "*sets count dims"]:
    """One row of `bins` may serve all the sets."""
    total = values.new_zeros(*values.shape[:-2], count, values.shape[-1])
    flat = total.flatten(0, -2)
    if len(flat) > count:
        bins = bins + torch.arange(0, len(flat), count, device=bins.device)[:, None]
    bins = bins.flatten()
    # Each of the two races between threads on the other kind of device.
    if values.device.type == "cpu":
        flat.index_add_(0, bins, values.flatten(0, -2))
    else:
        flat.index_put_((bins,), values.flatten(0, -2), accumulate=True)
    return total
