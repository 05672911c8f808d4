"""Running one job over many files, in one process or in several. A bad file does not stop the others."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from odin_engine.commands.arguments import positive
from odin_engine.commands.outputs import Output, as_compared, output_paths
from odin_engine.errors import OdinError
from odin_engine.notices import notices_to

Outcome = tuple[Output, str | OdinError]
"""With a line that tells of the result, or the reason that there is none."""
Job = Callable[[Sequence[Output]], Iterable[Outcome]]

FILES_WORTH_A_PROCESS = 8
"""Starting one costs about as much as that many files of a usual size."""


def add_batch_options(parser: argparse.ArgumentParser, suffix: str) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help=f"gets <stem>{suffix} for each"
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that ODin did not make from the same input",
    )
    parser.add_argument(
        "--resume", action="store_true", help="skip inputs whose results, with these options, are up to date"
    )
    parser.add_argument(
        "--processes",
        type=positive,
        help="to share the files among (default: the cores, for a folder on a CPU)",
    )
    parser.add_argument(
        "--columns", default="", metavar="X,Y,Z[,R,G,B]", help="of a text table, by title or by number from 1"
    )


def tell(text: str) -> None:
    print(f"odin: {text}", file=sys.stderr)


def planned_outputs(
    sources: Sequence[Path], args: argparse.Namespace, suffix: str, options: object
) -> list[Output]:
    """Those that may be written. Each of the others is told."""
    args.out.mkdir(parents=True, exist_ok=True)
    inputs, allowed = {as_compared(str(source.resolve())) for source in sources}, []
    for source, target in zip(sources, output_paths(sources, args.out, suffix), strict=True):
        output = Output.of(source, target, (options, args.columns))
        try:
            if target.exists() and as_compared(str(target.resolve())) in inputs:
                raise OdinError(f"The result would overwrite the input {target}. Choose another --out.")
            if not args.overwrite:
                output.check_replaceable()
            allowed.append(output)
        except (OdinError, OSError) as error:
            tell(f"{source}: {error}")
    return allowed


def attempt(output: Output, make: Callable[[], str]) -> Outcome:
    try:
        return output, make()
    except (OdinError, OSError) as error:
        return output, OdinError(str(error))


def for_each_file(given: list[Path], args: argparse.Namespace, suffix: str, options: object, job: Job) -> int:
    """Run the job on the files, and on the scans in the folders, and return the exit status."""
    from odin_engine.formats.frames import ScanFiles

    sources = [
        each for path in given for each in (ScanFiles.in_order([path]).paths if path.is_dir() else [path])
    ]
    outputs = planned_outputs(sources, args, suffix, options)
    failed = len(outputs) < len(sources)
    due = [output for output in outputs if not (args.resume and output.is_current())]
    if len(due) < len(outputs):
        print(f"{len(outputs) - len(due):,} of {len(sources):,} results are up to date.")
    if not due:
        return int(failed)
    processes = args.processes or (
        _usual_processes(len(due), args.device) if any(map(Path.is_dir, given)) else 1
    )
    for output, outcome in job(due) if processes == 1 else _in_processes(job, due, processes):
        if isinstance(outcome, OdinError):
            tell(f"{output.source}: {outcome}")
            failed = True
        else:
            print(f"{output.target}: {outcome}", flush=True)
    return int(failed)


def _usual_processes(files: int, device: str) -> int:
    """A process to a core does more than one with a thread on each, because the tensors are small."""
    import torch

    from odin_engine.device import choose_device

    cores = torch.get_num_threads() if choose_device(device).type == "cpu" else 1
    return max(1, min(cores, files // FILES_WORTH_A_PROCESS))


def _in_processes(job: Job, outputs: list[Output], processes: int) -> Iterator[Outcome]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    # Not forked, which neither torch's threads nor CUDA survive.
    pool = ProcessPoolExecutor(min(processes, len(outputs)), get_context("spawn"), _start_process)
    try:
        yield from pool.map(partial(_alone, job), outputs)
    except BrokenExecutor as error:
        raise OdinError(
            "A process was ended; memory may have run out. Use --resume with fewer --processes."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_process() -> None:
    """With one thread. It leaves Ctrl+C to its parent, and does not outlive that."""
    import signal
    from multiprocessing import parent_process
    from threading import Thread

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
    Thread(target=follow_parent, daemon=True).start()


def _alone(job: Job, output: Output) -> Outcome:
    with notices_to(tell):
        (outcome,) = job([output])
    return outcome
