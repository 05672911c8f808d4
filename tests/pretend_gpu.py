"""A CUDA device that is really the CPU, but that refuses what a real one would.

Tensors are marked as being on it. Mixing them with unmarked ones, or reading them into numpy, raises.
It says nothing of CUDA's own kernels.
"""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from odin_engine import device
from odin_engine.geometry import neighbours
from odin_engine.pipeline import method

CUDA = torch.device("cuda")
LIKE_FIRST = ("new_tensor", "__getitem__", "__setitem__", "copy_", "expand_as", "view_as")


def on_gpu(tensor):
    return vars(tensor).get("on_gpu", False)


def device_in(value):
    if isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda")):
        return torch.device(value).type
    return None


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        marked = any(map(on_gpu, tensors))
        if name == "__get__" and function.__self__.__name__ == "device" and marked:
            return CUDA
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        if name == "__set__" and function.__self__.__name__ == "data":
            args[0].on_gpu = on_gpu(args[1])
            return function(*args)
        if name == "__deepcopy__":
            return function(*args)
        if name in ("numpy", "__array__") and marked:
            raise TypeError("can't convert a cuda tensor to numpy")

        wanted = next(filter(None, map(device_in, [*args, kwargs.get("device")])), None)
        if name == "cpu":
            wanted = "cpu"
        elif name == "to" and len(tensors) == 2:
            wanted = "cuda" if on_gpu(tensors[1]) else "cpu"
        elif name in LIKE_FIRST:
            if marked and not on_gpu(tensors[0]) and name == "__getitem__":
                raise RuntimeError("indices should be on the cpu or on the same device as the indexed tensor")
            marked = on_gpu(tensors[0])
        elif (
            marked
            and name != "_has_compatible_shallow_copy_type"
            and any(one.ndim and not on_gpu(one) for one in tensors)
        ):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if "generator" in kwargs and (wanted == "cuda" or (marked and not wanted)):
            raise RuntimeError(f"{name}: expected a 'cuda' generator")

        args = ["cpu" if device_in(value) else value for value in args]
        result = function(*args, **kwargs | ({"device": "cpu"} if kwargs.get("device") else {}))
        marked = wanted == "cuda" if wanted else marked
        if tensors and result is tensors[0] and marked != on_gpu(result):
            result = result.clone()
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                leaf.on_gpu = marked
        return result


@contextmanager
def opened_for(path, framework, device, **options):
    """Safetensors puts tensors on a device by calls of its own, which the mode never sees."""
    with safetensors.safe_open(path, framework, **options) as file:
        yield SimpleNamespace(
            get_tensors=lambda: {k: rows.to(device) for k, rows in file.get_tensors().items()}
        )


def copy_of_parameter(parameter, memo):
    copy = memo[id(parameter)] = torch.nn.Parameter(parameter.data.clone(), parameter.requires_grad)
    copy.on_gpu = on_gpu(parameter)
    return copy


def pretend_gpu(monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("its tensors would be cached as the real GPU's")
    monkeypatch.setattr(device, "cuda_obstacle", lambda: None)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**33, 2**33))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "A pretended card")
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", lambda: None)
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda: 0)
    monkeypatch.setattr(safetensors.torch, "safe_open", opened_for)
    monkeypatch.setattr(torch.nn.Parameter, "__deepcopy__", copy_of_parameter)
    # Small sets still take the GPU's route, and large ones would take minutes by it.
    monkeypatch.setattr(neighbours, "MOST_WITHOUT_TREE", 1000)
    # A mode holds in one thread only.
    pool = partial(method.ThreadPoolExecutor, initializer=lambda: PretendGpu().__enter__())
    monkeypatch.setattr(method, "ThreadPoolExecutor", pool)
    return PretendGpu()
