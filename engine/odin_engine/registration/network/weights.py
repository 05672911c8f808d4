"""The networks on disk: half-precision safetensors, with their architecture in the header."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from odin_engine.body.asset import ASSETS
from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole
from odin_engine.registration.network.ablated import compact_denoiser
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.network.paper import PaperDenoiser, PaperSize
from odin_engine.registration.network.tightness import TightnessNetwork, TightnessSize

WEIGHTS_FILE = ASSETS / "registration.safetensors"
TIGHTNESS_FILE = ASSETS / "tightness.safetensors"
FORMAT_VERSION = 2
"""A denoiser of version 1 has no grouping head."""

_Network = TypeVar("_Network", bound=nn.Module)


def _save(network: nn.Module, size: Any, preset: str, path: Path) -> None:
    tensors = {
        key: value.half() if value.is_floating_point() else value
        for key, value in network.state_dict().items()
    }
    header = {
        "format_version": str(FORMAT_VERSION),
        "architecture": json.dumps(asdict(size)),
        "preset": preset,
    }
    with write_whole(path) as file:
        file.write(save(tensors, header))


def _load(path: Path, build: Callable[[dict[str, Any], str | None], _Network], command: str) -> _Network:
    """`build` makes the untrained network from the header's architecture and preset."""
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
        if (version := int(header["format_version"])) > FORMAT_VERSION:
            raise OdinError(f"{path} is in format {version}, from a later ODin. Update ODin to use it.")
        network = build(json.loads(header["architecture"]), header.get("preset"))
        network.load_state_dict(load_file(path))
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise OdinError(f"{path} does not hold weights from `odin train {command}`: {error}") from error
    return network


def save_denoiser(network: Denoiser, path: Path) -> None:
    _save(network, network.size, network.preset, path)


def load_denoiser(path: Path, device: torch.device) -> Denoiser:
    def build(size: dict[str, Any], preset: str | None) -> Denoiser:
        if preset == PaperDenoiser.preset:
            return PaperDenoiser(PaperSize(**size))
        return compact_denoiser(**{"grouping": False, **size})

    return _load(path, build, "registration").to(device)


def save_tightness(network: TightnessNetwork, path: Path) -> None:
    _save(network, network.size, "tightness", path)


def load_tightness(path: Path, device: torch.device) -> TightnessNetwork:
    return _load(path, lambda size, _: TightnessNetwork(TightnessSize(**size)), "tightness").to(device)
