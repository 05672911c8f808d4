"""The resampler on disk."""

from functools import cache
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from odin_engine.body.asset import ASSETS
from odin_engine.errors import OdinError
from odin_engine.formats.atomic import write_whole
from odin_engine.precision import for_inference
from odin_engine.resampling.network import Resampler

WEIGHTS_FILE = ASSETS / "resampler.safetensors"
FORMAT_VERSION = "1"


def read_resampler(path: Path) -> Resampler:
    network = Resampler()
    try:
        with safe_open(path, "pt") as file:
            version = (file.metadata() or {}).get("format_version", "1")
        if version != FORMAT_VERSION:
            raise OdinError(f"{path} is at format version {version}. Upgrade ODin to use it.")
        network.load_state_dict(load_file(path))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise OdinError(f"{path} does not hold the weights of this resampler.") from error
    return network


@cache
def load_resampler(device: torch.device, path: Path = WEIGHTS_FILE) -> Resampler:
    return for_inference(read_resampler(path), device)


def save_resampler(network: Resampler, path: Path) -> None:
    with write_whole(path) as file:
        file.write(save(network.state_dict(), {"format_version": FORMAT_VERSION}))
