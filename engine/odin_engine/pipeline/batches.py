"""Registering many separate scans, as many at a time as suits the device."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import torch

from odin_engine.device import choose_device, with_cpu_fallback
from odin_engine.errors import OdinError
from odin_engine.formats.scans import read_scan
from odin_engine.pipeline.method import register_together
from odin_engine.pipeline.own_models import OutputBody, models_for
from odin_engine.registration.effort import EFFORTS
from odin_engine.scan import Scan
from odin_engine.schema.options import Options
from odin_engine.schema.results import Registration

LARGEST_GPU_BATCH = 32
"""Scans. Results come only when their whole batch is done."""
GPU_BYTES_PER_SAMPLE = 2**25
"""An estimate of what each diffusion sample needs. No GPU has measured it."""
POINTS_PER_BATCH = 10_000_000
"""A batch closes at this many points, so that a folder of huge scans is not read whole."""


def _usual_batch_size(options: Options) -> int:
    """One on the CPU, where no kernel launches are saved and results come as early as they can."""
    if choose_device(options.device).type == "cpu":
        return 1
    fitting = torch.cuda.mem_get_info()[0] // (
        GPU_BYTES_PER_SAMPLE * EFFORTS[options.quality].sampling.samples
    )
    return max(1, min(LARGEST_GPU_BATCH, fitting))


def _scan_or_error(source: Scan | Path | str) -> Scan | OdinError:
    try:
        return source if isinstance(source, Scan) else read_scan(Path(source))
    except (OdinError, OSError) as error:
        return OdinError(str(error))


def _in_batches(scans: Iterable[Scan | OdinError], size: int) -> Iterator[list[Scan | OdinError]]:
    batch, points = [], 0
    for scan in scans:
        batch.append(scan)
        points += len(scan.points) if isinstance(scan, Scan) else 0
        if len(batch) == size or points >= POINTS_PER_BATCH:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch


def _outcomes_of(batch: list[Scan | OdinError], options: Options) -> list[Registration | OdinError]:
    """A batch that is refused is halved, until the scan at fault stands alone."""
    scans = [scan for scan in batch if isinstance(scan, Scan)]
    try:
        results = iter(register_together(scans, options) if scans else [])
    except OdinError as error:
        if len(batch) == 1:
            return [error]
        half = len(batch) // 2
        return _outcomes_of(batch[:half], options) + _outcomes_of(batch[half:], options)
    return [next(results) if isinstance(scan, Scan) else scan for scan in batch]


def _loaded(options: Options) -> Options:
    models_for(options)
    OutputBody.of(options)
    return options


def register_many(
    scans: Iterable[Scan | Path | str], options: Options = Options(), batch_size: int | None = None
) -> Iterator[Registration | OdinError]:
    """For each scan or scan file in turn, its registration or the reason that it has none."""
    if batch_size is not None and batch_size < 1:
        raise OdinError(f"The batch size must be 1 or more, not {batch_size}.")
    # A bad model file or a missing GPU is raised once, not given for every scan.
    options = with_cpu_fallback(options.device, lambda name: _loaded(replace(options, device=name)))
    batches = _in_batches(map(_scan_or_error, scans), batch_size or _usual_batch_size(options))
    return (outcome for batch in batches for outcome in _outcomes_of(batch, options))
