"""The networks multiply in bfloat16 on the CPUs that do so natively, three times as fast as in single."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_NARROWEST = 32
"""Inputs or outputs. A narrower layer reads or writes coordinates, and gains less than its casts cost."""

_Network = TypeVar("_Network", bound=nn.Module)


def product_dtype(device: torch.device) -> torch.dtype:
    """Other CPUs would emulate bfloat16, slowly, and on a GPU it has not been timed."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class _ReducedLinear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        """Answers in the type that it is asked in."""
        return linear(rows.to(self.weight.dtype), self.weight, self.bias).to(rows.dtype)


def for_inference(network: _Network, device: torch.device) -> _Network:
    """Frozen, with its wide linear layers in `product_dtype`.

    Autocast would also round attention's squared distances, which nearly cancel.
    """
    _reduce(network.to(device).eval().requires_grad_(False), product_dtype(device))
    return network


def _reduce(module: nn.Module, dtype: torch.dtype) -> None:
    if type(module) is nn.Linear and min(module.weight.shape) >= _NARROWEST:
        module.__class__ = _ReducedLinear
        module.to(dtype)
    # Its fused kernel reads its layers' weights without calling them.
    elif not isinstance(module, nn.TransformerEncoderLayer):
        for child in module.children():
            _reduce(child, dtype)
