"""Muon for the matrices inside a network, and AdamW for everything else."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_SMALLEST_MUON_SIDE = 16
"""A thinner matrix is an input or an output layer, which Muon is not meant for."""


def _orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values pushed near 1, by the quintic Newton-Schulz steps of Muon."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = wide / (wide.norm() + 1e-7)
    for _ in range(4):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide


class Muon(torch.optim.Optimizer):
    """PyTorch's own needs version 2.9, and computes in bfloat16, which most CPUs emulate slowly."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.93})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                velocity = self.state[matrix].setdefault("velocity", torch.zeros_like(matrix))
                velocity.lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalised(matrix.grad.lerp(velocity, group["momentum"]))
                # Scaled to the size of an AdamW update, so that one learning rate serves both.
                size = 0.2 * max(matrix.shape) ** 0.5
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"] * size)


def make_optimisers(network: nn.Module, lr: float, weight_decay: float = 0.02) -> list[torch.optim.Optimizer]:
    linear = [module.weight for module in network.modules() if isinstance(module, nn.Linear)]
    matrices = [weight for weight in linear if min(weight.shape) >= _SMALLEST_MUON_SIDE]
    taken = set(map(id, matrices))
    rest = [parameter for parameter in network.parameters() if id(parameter) not in taken]
    return [
        Muon(matrices, lr, weight_decay),
        torch.optim.AdamW(rest, lr, (0.9, 0.98), weight_decay=0, fused=True),
    ]
