"""Training in mixed precision, for processors that multiply bfloat16."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_SMALLEST_SIDE = 16
"""A thinner layer reads or writes coordinates, and is too small to gain."""


class _BfloatLinear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        if not self.training:
            return super().forward(rows)
        product = linear(rows.bfloat16(), self.weight.bfloat16()).float()
        return product if self.bias is None else product + self.bias


def train_in_bfloat16(network: nn.Module) -> None:
    """Its linear layers alone. Autocast would round attention's squared distances, which nearly cancel."""
    for module in network.modules():
        if type(module) is nn.Linear and min(module.weight.shape) >= _SMALLEST_SIDE:
            module.__class__ = _BfloatLinear


@contextmanager
def matmul_precision(precision: str) -> Iterator[None]:
    """At "medium" a CPU multiplies with oneDNN, which on AMD's is over twice as fast as the default MKL."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
