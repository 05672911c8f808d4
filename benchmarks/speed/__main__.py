"""Time every feature through its operator, the command and the API, and print Markdown tables.

Run it on an idle machine, with Linux or macOS. Each row is a process of its own, which does the small input
twice and then the large one. "Cold" is the first of those, with the engine's start; a command is always cold.
The API's `refine` never is, as it needs a fit to start from.
"Stall" is the longest that an operator keeps the interface from drawing, without the time of the drawing
itself or of the undo step. Memory is the peak of the row's largest process.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .features import FEATURES, RESAMPLING, RESAMPLING_SIZES, SCALING, SCALING_SIZES, Feature
from .paths import ANIMATED_VERTICES, DEVICE_VARIABLE, MARK, path_of

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
PAPER_COST = Path(__file__).resolve().parents[3] / "shared" / "tools" / "paper_cost.py"
FOLDER_SCANS = 100
ODIN = Path(sys.executable).with_name("odin")


@dataclass(frozen=True)
class Measured:
    seconds: list[float]
    stalls: list[float | None]
    peak_gb: float


def launch(*command: object) -> Measured:
    """What a process tells of itself, or else its whole time."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        told = [json.loads(line.removeprefix(MARK)) for line in process.stdout if line.startswith(MARK)]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(process.args)} failed.")
    seconds, stalls = map(list, zip(*told or [(time.perf_counter() - began, None)], strict=True))
    return Measured(seconds, stalls, usage.ru_maxrss * BYTES_PER_RSS_UNIT / 1e9)


def in_module(module: str, *arguments: object) -> Measured:
    return launch(sys.executable, "-m", f"{__package__}.{module}", *arguments)


def make_inputs(folder: Path, wanted: Iterable[tuple[str, int]]) -> None:
    # Elsewhere, because a process inherits its parent's peak memory.
    in_module("inputs", folder, *(part for pair in wanted for part in pair))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def duration(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.{1 + (seconds < 10) + (seconds < 0.1)}f} s"


def files_of(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if path.is_dir() else [path]


def time_feature(name: str, feature: Feature, route: str, folder: Path) -> None:
    small, *large = (path_of(feature.kind, size, folder) for size in feature.sizes)
    if route == "command":
        options = ("--out", folder / "out", "--overwrite", "--device", os.environ[DEVICE_VARIABLE])
        runs = [launch(ODIN, *feature.command, *files_of(path), *options) for path in (small, *large)]
        cold, *rest = (run.seconds[0] for run in runs)
        measured = Measured([cold, None, *rest], [], runs[-1].peak_gb)
    else:
        measured = in_module("operators" if route == "operator" else "api", name, small, small, *large)
    # Playback is not one call, so it has no stall.
    stalls = [] if name == "play" else [stall for stall in measured.stalls[1:] if stall is not None]
    print_row(
        name,
        "API" if route == "api" else route,
        f"{' and '.join(f'{size:,}' for size in feature.sizes)} {feature.unit}",
        *map(duration, [*measured.seconds, None][:3]),
        " and ".join(map(duration, stalls)),
        f"{measured.peak_gb:.1f} GB",
    )


def time_features(features: dict[str, Feature], folder: Path) -> None:
    wanted = [(feature.kind, size) for feature in features.values() for size in feature.sizes]
    if any(feature.unit == "frames" for feature in features.values()):
        wanted.append(("rigged", ANIMATED_VERTICES))
    make_inputs(folder, wanted)
    print_header("Feature", "Through", "Inputs", "Small, cold", "Small, warm", "Large", "Stall", "Memory")
    for name, feature in features.items():
        for route in feature.routes:
            time_feature(name, feature, route, folder)


def time_scaling(jobs: dict[str, tuple[str, str]], sizes: tuple[int, ...], folder: Path) -> None:
    make_inputs(folder, [(kind, size) for _, kind in jobs.values() for size in sizes])
    print_header("Through the API, warm", *(f"{size:,} points" for size in sizes))
    for label, (name, kind) in jobs.items():
        warm_up = path_of(kind, sizes[0], folder)
        runs = [in_module("api", name, warm_up, path_of(kind, size, folder)) for size in sizes]
        print_row(label, *(f"{duration(run.seconds[1])}, {run.peak_gb:.1f} GB" for run in runs))


def time_start_up(folder: Path) -> None:
    print_header("Start-up", "Time")
    print_row("Enabling the extension", duration(in_module("operators", "enable", folder).seconds[0]))
    print_row("`odin --help`", duration(launch(ODIN, "--help").seconds[0]))
    make_inputs(folder, [("mesh", SCALING_SIZES[0])])
    scan = path_of("mesh", SCALING_SIZES[0], folder)
    register = (ODIN, "register", scan, "--out", folder / "out", "--overwrite", "--device", "cpu")
    # With no garbage collection and no tidying at exit, most of which the command is spared too.
    torch_alone = (sys.executable, "-c", "import gc, os; gc.disable(); import torch; os._exit(0)")
    runs = [(launch(*torch_alone).seconds[0], launch(*register).seconds[0]) for _ in range(5)]
    imported, registered = map(statistics.median, zip(*runs, strict=True))
    print_row("`import torch`", duration(imported))
    print_row("A cold `odin register` of 100,000 vertices, beyond that", duration(registered - imported))


def time_folder(folder: Path) -> None:
    """With each command's start-up. One core's rate is that of one process with one thread."""
    make_inputs(folder, [("frames", FOLDER_SCANS)])
    scans, cores = path_of("frames", FOLDER_SCANS, folder), os.cpu_count() or 1
    command = (ODIN, "register", scans, "--out", folder / "out", "--overwrite", "--device", "cpu")
    one = launch("env", "OMP_NUM_THREADS=1", *command, "--processes", 1).seconds[0]
    every = launch(*command).seconds[0]
    print_header(f"{FOLDER_SCANS} scans on one core", f"On {cores} cores", "Of one core's rate on each")
    print_row(duration(one), duration(every), f"{one / every / cores:.2f}")


def compare_with_paper(folder: Path) -> None:
    make_inputs(folder, [("mesh", SCALING_SIZES[0])])
    scan = path_of("mesh", SCALING_SIZES[0], folder)
    ours = statistics.median(in_module("api", "register", *[scan] * 6).seconds[1:])
    paper = float(subprocess.run([sys.executable, PAPER_COST], check=True, capture_output=True).stdout)
    print_header("Registration, median of 5", "The paper's recipe, at least", "Ratio")
    print_row(duration(ours), duration(paper), f"{paper / ours:.0f}")


def main() -> None:
    usual, slow = ["start", *FEATURES, "scaling"], ["resample_scaling", "folder", "paper"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", default=usual, help=f"{', '.join(usual)}; and only when named, {', '.join(slow)}"
    )
    parser.add_argument(
        "--device", default="auto", help="for the command and the API; operators choose their own"
    )
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the inputs here, for another run")
    request = parser.parse_args()
    if unknown := set(request.names).difference(usual, slow):
        parser.error(f"there is no feature {unknown.pop()}")
    os.environ[DEVICE_VARIABLE] = request.device
    kept = slice(1 if request.small else None)
    chosen = {
        name: replace(each, sizes=each.sizes[kept])
        for name, each in FEATURES.items()
        if name in request.names
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = (request.inputs or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if "start" in request.names:
            time_start_up(folder)
        if chosen:
            time_features(chosen, folder)
        if "scaling" in request.names:
            time_scaling(SCALING, SCALING_SIZES[kept], folder)
        if "resample_scaling" in request.names:
            time_scaling(RESAMPLING, RESAMPLING_SIZES[kept], folder)
        if "folder" in request.names:
            time_folder(folder)
        if "paper" in request.names:
            compare_with_paper(folder)


if __name__ == "__main__":
    main()
