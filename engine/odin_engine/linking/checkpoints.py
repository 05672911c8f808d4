"""The tensors of a PyTorch or Lightning checkpoint, and nothing else of it."""

import pickle
import struct
from pathlib import Path
from zipfile import is_zipfile

import torch
from torch import Tensor
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from odin_engine.errors import OdinError
from odin_engine.linking.pickles import mention_of


def read_tensors(path: Path, device: torch.device) -> dict[str, Tensor]:
    try:
        # Lightning keeps its callbacks' classes beside the weights. They are read as inert mentions.
        named = get_unsafe_globals_in_checkpoint(path) if is_zipfile(path) else []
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
