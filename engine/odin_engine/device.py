"""Where the engine computes."""

import torch

from odin_engine.errors import OdinError


def choose_device(name: str = "auto") -> torch.device:
    """The device called "cpu" or "cuda"; "auto" takes CUDA where there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise OdinError("CUDA was asked for, but PyTorch finds no CUDA device.")
    return torch.device(name)
