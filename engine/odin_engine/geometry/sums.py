"""Adding rows into bins, with the same rounding every time."""

from jaxtyping import Int
from torch import Tensor


def binned(values: Tensor, bins: Int[Tensor, " rows"], count: int) -> Tensor:
    total = values.new_zeros(count, *values.shape[1:])
    # Each of the two races between threads on the other kind of device.
    if values.device.type == "cpu":
        return total.index_add_(0, bins, values)
    return total.index_put_((bins,), values, accumulate=True)
