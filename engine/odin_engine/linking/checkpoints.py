"""The tensors of a PyTorch or Lightning checkpoint, and nothing else of it."""

import pickle
import pickletools
import struct
from pathlib import Path
from zipfile import is_zipfile

import torch
from torch import Tensor
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from odin_engine.errors import OdinError
from odin_engine.linking.pickles import mention_of

LEGACY_PICKLES = 4
"""Before torch 1.6's archives, a file began with its magic number, version, system and then its contents."""


def read_tensors(path: Path, device: torch.device) -> dict[str, Tensor]:
    try:
        # Lightning keeps its callbacks' classes beside the weights. They are read as inert mentions.
        named = get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else _globals_in_legacy(path)
        with safe_globals([(mention_of(name), name) for name in named]):
            stored = torch.load(path, map_location=device, weights_only=True)
        stored = stored.get("state_dict", stored)
        return {str(key): value.float() for key, value in stored.items() if isinstance(value, Tensor)}
    except pickle.UnpicklingError as error:
        raise OdinError(
            f"{path.name} is cut off, damaged, or holds more than weights. Nothing in it was run."
        ) from error
    except (AttributeError, EOFError, LookupError, OSError, RuntimeError, ValueError, struct.error) as error:
        raise OdinError(f"{path.name} is cut off, damaged or not a checkpoint. Download it again.") from error


def _globals_in_legacy(path: Path) -> list[str]:
    """Torch lists them only for archives. For those that it trusts, it prefers its own to any mention."""
    with path.open("rb") as file:
        operations = (operation for _ in range(LEGACY_PICKLES) for operation in pickletools.genops(file))
        names = {str(argument) for opcode, argument, _ in operations if opcode.name == "GLOBAL"}
    return [name.replace(" ", ".") for name in names]
