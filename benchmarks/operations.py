"""How many tensor operations and host syncs one warm registration would ask of a GPU. It needs none.

python -m benchmarks.operations [SCAN] [--fingers] [--by-line]

An operation is an ATen call that computes, so views and empty allocations are left out. A read is a wait
for a value or a shape that only the device knows. An upload is a copy from the host, which waits too.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import odin_engine as odin
from odin_engine.geometry import neighbours
from tests.pretend_gpu import PretendGpu, on_gpu, pretend_gpu

KINDS = ("operations", "views", "reads", "uploads")
FREE = ("empty", "new_empty", "empty_like", "empty_strided", "_unsafe_view", "lift_fresh")
CHECKED_ON_HOST = ("_linalg_check_errors", "_linalg_svd", "_linalg_eigh", "linalg_matrix_exp")
"""They wait for an error code or a norm."""
SIZED_BY_DATA = (torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output)
INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


class Tally:
    def __init__(self) -> None:
        self.stage = ""
        self.by_stage: Counter[tuple[str, str]] = Counter()
        self.by_line: Counter[tuple[str, str]] = Counter()

    def add(self, kind: str) -> None:
        frame = sys._getframe()
        while frame.f_back and "odin_engine" not in frame.f_code.co_filename:
            frame = frame.f_back
        place = frame.f_code.co_name if kind in KINDS[:2] else frame.f_lineno
        self.by_stage[self.stage, kind] += 1
        self.by_line[f"{frame.f_code.co_filename.rpartition('odin_engine')[2][1:]}:{place}", kind] += 1


class Kernels(TorchDispatchMode):
    """Counts what one call of PyTorch's Python interface comes to."""

    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self.tally = tally

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        if name in INDEXING:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = name in CHECKED_ON_HOST or any(tag in function.tags for tag in SIZED_BY_DATA)
        if waits:
            self.tally.add("reads")
        self.tally.add("views" if function.is_view or name in FREE else "operations")
        return function(*args, **kwargs or {})


class CountingGpu(PretendGpu):
    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self.tally = tally

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        from_gpu, own = any(map(on_gpu, given)), Tally()
        own.stage = self.tally.stage
        with Kernels(own):
            result = super().__torch_function__(function, types, args, kwargs)
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        to_gpu = any(map(on_gpu, made))
        if from_gpu and (name == "tolist" or (name in ("cpu", "to") and not to_gpu)):
            self.tally.add("reads")
        elif to_gpu and (
            name in ("tensor", "new_tensor")
            or (name in ("to", "as_tensor") and not (given and on_gpu(given[0])))
        ):
            self.tally.add("uploads")
        elif from_gpu or to_gpu:
            self.tally.by_stage += own.by_stage
            self.tally.by_line += own.by_line
            if name in ("__getitem__", "__setitem__") and any(map(_is_on_host, _as_tuple(args[1]))):
                self.tally.add("uploads")
        return result


def _as_tuple(index: object) -> tuple[object, ...]:
    return index if isinstance(index, tuple) else (index,)


def _is_on_host(index: object) -> bool:
    return isinstance(index, list) or (
        isinstance(index, torch.Tensor) and index.ndim > 0 and not on_gpu(index)
    )


def count(scan: odin.Scan, fingers: bool) -> Tally:
    tally, options = Tally(), odin.Options(device="cuda", fingers=fingers)
    with pytest.MonkeyPatch.context() as patch:
        most_without_tree = neighbours.MOST_WITHOUT_TREE
        with pretend_gpu(patch):
            odin.register(scan, options)
        patch.setattr(neighbours, "MOST_WITHOUT_TREE", most_without_tree)
        with CountingGpu(tally):
            odin.register(scan, options, lambda stage, _: setattr(tally, "stage", stage))
    return tally


def print_table(counts: Counter[tuple[str, str]]) -> None:
    print(f"{'':60}" + "".join(f"{kind:>12}" for kind in KINDS))
    for row in dict.fromkeys(row for row, _ in counts):
        print(f"{row:60}" + "".join(f"{counts[row, kind]:12,}" for kind in KINDS))
    totals = (sum(number for (_, own), number in counts.items() if own == kind) for kind in KINDS)
    print(f"{'In all':60}" + "".join(f"{total:12,}" for total in totals))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scan", nargs="?", type=Path, help="(default: a made-up scan)")
    parser.add_argument("--fingers", action="store_true")
    parser.add_argument("--by-line", action="store_true", help="also say where in the source each is")
    args = parser.parse_args()
    tally = count(odin.read_scan(args.scan) if args.scan else odin.sample_scan(8), args.fingers)
    if args.by_line:
        print_table(tally.by_line)
    print_table(tally.by_stage)


if __name__ == "__main__":
    main()
