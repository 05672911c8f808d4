"""The denoiser on disk: half-precision safetensors, with its architecture in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from odin_engine.body.asset import ASSETS
from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole
from odin_engine.registration.network.denoiser import Architecture, Denoiser

WEIGHTS_FILE = ASSETS / "registration.safetensors"
FORMAT_VERSION = 1


def save_denoiser(network: Denoiser, path: Path) -> None:
    tensors = {
        key: value.half() if value.is_floating_point() else value
        for key, value in network.state_dict().items()
    }
    header = {"format_version": str(FORMAT_VERSION), "architecture": json.dumps(asdict(network.size))}
    with write_whole(path) as file:
        file.write(save(tensors, header))


def load_denoiser(path: Path, device: torch.device) -> Denoiser:
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
        network = Denoiser(Architecture(**json.loads(header["architecture"])))
        network.load_state_dict(load_file(path))
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError) as error:
        raise OdinError(f"{path} does not hold weights from `odin train registration`: {error}") from error
    return network.to(device)
