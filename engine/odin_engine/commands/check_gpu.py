"""`odin check-gpu`."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from odin_engine.commands.arguments import positive
from odin_engine.errors import OdinError, OdinWarning

if TYPE_CHECKING:
    import numpy as np

_RUNS = 3
"""On the GPU. The first loads kernels, and the quickest counts."""
_NOISE_M = 0.005
"""Of the cloud that is denoised: a depth camera's."""


@dataclass(frozen=True)
class _Trial:
    name: str
    job: Callable[[str], "np.ndarray"]
    """The places that the named device gives, in metres, with a row for each scan."""
    tolerance_mm: float
    """For the worst scan's mean distance. bfloat16 against single precision makes a seventh of it at most."""
    shows_rate: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scans", type=positive, default=32, help="in the batch")
    parser.add_argument("--points", type=positive, default=10_000, help="in the cloud to denoise")


def run(args: argparse.Namespace) -> int:
    import torch

    from odin_engine.device import choose_device

    choose_device("cuda")
    card, threads = torch.cuda.get_device_name(), torch.get_num_threads()
    print(f"{card} against {threads} CPU threads, with PyTorch {torch.__version__}\n")
    _print_row("", "CPU", "GPU", "Peak GPU memory", "Apart")
    try:
        # A job that fell back to the CPU would be timed as the GPU's.
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "The GPU ran out of memory", OdinWarning)
            differing = [trial.name for trial in _trials(args.scans, args.points) if not _agrees(trial)]
    except OdinWarning as warning:
        raise OdinError(
            "The GPU ran out of memory. Free some, or try fewer --scans or --points."
        ) from warning
    if differing:
        raise OdinError(f"The GPU does not agree with the CPU in: {'; '.join(differing)}. Use --device cpu.")
    print("\nThe GPU agrees with the CPU.")
    return 0


def _trials(scans: int, points: int) -> Iterator[_Trial]:
    import numpy as np

    import odin_engine as odin
    from odin_engine.geometry.sampling import face_areas, pick_by_weight, points_in

    def registered(batch: list[odin.Scan], device: str) -> np.ndarray:
        vertices = []
        for outcome in odin.register_many(batch, odin.Options(device=device)):
            if isinstance(outcome, OdinError):
                raise outcome
            vertices.append(outcome.best.vertices)
        return np.stack(vertices)

    def denoised(device: str) -> np.ndarray:
        return odin.resample(cloud, odin.ResampleOptions(device=device)).points[None]

    people, rng = [*map(odin.sample_scan, range(scans))], np.random.default_rng(0)
    first = people[0]
    corners = first.points[first.faces[pick_by_weight(face_areas(first.points, first.faces), points, rng)]]
    cloud = odin.Scan(points_in(corners, rng) + rng.normal(0, _NOISE_M, (points, 3)))
    yield _Trial("One scan", lambda device: registered([first], device), 2)
    yield _Trial(f"A batch of {scans}", lambda device: registered(people, device), 2, shows_rate=True)
    yield _Trial(f"Denoising {points:,} points", denoised, 1)


def _agrees(trial: _Trial) -> bool:
    """Prints its row."""
    import numpy as np
    import torch

    # By the batch the CPU is warm, and it is slow enough to time once.
    expected, cpu_seconds = _timed(trial, "cpu", 1 if trial.shows_rate else _RUNS)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    found, gpu_seconds = _timed(trial, "cuda", _RUNS)
    apart_mm = 1000 * np.linalg.norm(found - expected, axis=-1).mean(1).max()
    speeds = (
        f"{len(found) / seconds:.1f} scans/s" if trial.shows_rate else f"{seconds:.3f} s"
        for seconds in (cpu_seconds, gpu_seconds)
    )
    _print_row(trial.name, *speeds, f"{torch.cuda.max_memory_reserved() / 1e9:.2f} GB", f"{apart_mm:.2f} mm")
    return bool(apart_mm <= trial.tolerance_mm)


def _timed(trial: _Trial, device: str, runs: int) -> tuple["np.ndarray", float]:
    """A job ends with its result on the host, so no kernel is still queued when the clock stops."""
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        places = trial.job(device)
        seconds.append(time.perf_counter() - start)
    return places, min(seconds)


def _print_row(name: str, *cells: str) -> None:
    print(f"{name:<28}" + "".join(f"{cell:>17}" for cell in cells), flush=True)
