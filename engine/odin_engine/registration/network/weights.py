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
from odin_engine.registration.network.compact import CompactDenoiser, CompactSize
from odin_engine.registration.network.denoiser import Denoiser
from odin_engine.registration.network.paper import PaperDenoiser, PaperSize

WEIGHTS_FILE = ASSETS / "registration.safetensors"
FORMAT_VERSION = 2
"""Version 1 has no grouping head."""


def save_denoiser(network: Denoiser, path: Path) -> None:
    tensors = {
        key: value.half() if value.is_floating_point() else value
        for key, value in network.state_dict().items()
    }
    header = {
        "format_version": str(FORMAT_VERSION),
        "architecture": json.dumps(asdict(network.size)),
        "preset": network.preset,
    }
    with write_whole(path) as file:
        file.write(save(tensors, header))


def load_denoiser(path: Path, device: torch.device) -> Denoiser:
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
        if (version := int(header["format_version"])) > FORMAT_VERSION:
            raise OdinError(f"{path} is in format {version}, from a later ODin. Update ODin to use it.")
        size = json.loads(header["architecture"])
        is_paper = header.get("preset") == PaperDenoiser.preset
        network = (
            PaperDenoiser(PaperSize(**size))
            if is_paper
            else CompactDenoiser(CompactSize(**{"grouping": False, **size}))
        )
        network.load_state_dict(load_file(path))
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        raise OdinError(f"{path} does not hold weights from `odin train registration`: {error}") from error
    return network.to(device)
