"""Work on a cloud a patch at a time.

A patch is a run of points along a space-filling curve. Each layer is finished for the whole cloud
before the next begins, and a patch reads its neighbours wherever they lie, so there are no seams.
"""

from collections.abc import Callable

import torch
from jaxtyping import Float, Int
from torch import Tensor

CPU_PATCH, GPU_PATCH = 5000, 16_384
"""Points. Enough for torch to share each array between threads, and to be worth a GPU's launch."""
BITS = 21
"""For each axis, so that three fit in a signed 64-bit code."""
_KEPT_BYTES = 2**25 - 2**16
"""Just under the largest block whose size glibc learns from."""


def keep_freed_memory() -> None:
    """Or every patch would take fresh pages from the system, which is a fifth of the time.

    glibc hands back what exceeds twice the largest block that it has seen freed. This one is never touched.
    """
    torch.empty(_KEPT_BYTES, dtype=torch.uint8)


def in_patches(
    like: Tensor, work: Callable[[slice], tuple[Tensor, ...]], reuse: bool = False
) -> tuple[Tensor, ...]:
    """The results of `work` on each patch of the rows of `like`, joined.

    With `reuse`, the first result may overwrite `like`, which saves its memory.
    """
    size = CPU_PATCH if like.device.type == "cpu" else GPU_PATCH
    if len(like) <= size:
        return work(slice(None))
    joined: tuple[Tensor, ...] = ()
    for start in range(0, len(like), size):
        patch = slice(start, start + size)
        parts = work(patch)
        if not joined:
            fresh = [part.new_empty(len(like), *part.shape[1:]) for part in parts[reuse:]]
            joined = (like, *fresh) if reuse else tuple(fresh)
        for whole, part in zip(joined, parts, strict=True):
            whole[patch] = part
    return joined


def gather_rows(table: Tensor, index: Int[Tensor, "points near"]) -> Tensor:
    """`table[index]`, several times faster on a CPU, above all backwards."""
    return table.index_select(0, index.flatten()).unflatten(0, index.shape)


def gather_columns(
    columns: Float[Tensor, "dims sources"], index: Int[Tensor, "points near"]
) -> Float[Tensor, "dims near points"]:
    """With the points last, arithmetic runs along whole rows, and not three numbers at a time."""
    return columns.index_select(1, index.T.flatten()).unflatten(1, index.T.shape)


def curve_order(points: Float[Tensor, "points 3"]) -> Int[Tensor, " points"]:
    """The order along Morton's curve, in which every n-th point is a fair sample of the cloud."""
    low = points.amin(0)
    cells = ((points - low) / (points - low).max() * (2**BITS - 1)).long()
    code = torch.zeros_like(cells)
    for bit in range(BITS):
        code |= (cells & (1 << bit)) << (2 * bit)
    return (code[:, 0] | code[:, 1] << 1 | code[:, 2] << 2).argsort(stable=True)
