"""Install GPU Support, with the real pip and an index of the tests' own."""

import shutil
import time
from importlib.metadata import version
from types import SimpleNamespace

import bpy
import pytest

from .local_index import LocalIndex
from .scenes import run

TORCH = version("torch").partition("+")[0]
MARKED_TORCH = """
import os, sys
from pathlib import Path
Path(__file__).with_name(f"loaded-by-{os.getpid()}").touch()
sys.path.remove(str(Path(__file__).parent.parent))
del sys.modules["torch"]
import torch
torch.version.cuda = "13.0"
"""
"""Notes which process loaded it, and then hands over to the real one."""
PADDING = {"torch/lib/libtorch_cuda.so": "padding" * 1_000_000}


@pytest.fixture
def gpu(add_on):
    yield add_on.gpu
    add_on.gpu.errands.cancel()
    add_on.engine.cuda_store.empty_store()


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**12))
    system = bpy.context.preferences.system
    served, system.use_online_access = LocalIndex(), True
    served.add(
        "torch", f"{TORCH}+cu130", PADDING | {"torch/__init__.py": "raise OSError('libcudnn is lost')"}
    )
    yield served
    system.use_online_access = False
    served.close()


def install(index, **options):
    run("install_gpu_support", indexes=index.url, **options)


def stored(gpu):
    return [folder.name for folder in gpu.install.store().glob("*")]


def start_and_stall(gpu, index):
    """Leave a download halfway, as a click does, and return its process."""
    index.fault = "stall"
    started = []
    with pytest.MonkeyPatch.context() as patch:
        start = gpu.doctor.Interpreter.start
        patch.setattr(
            gpu.doctor.Interpreter, "start", lambda *given: started.append(start(*given)) or started[0]
        )
        gpu.errands.start(gpu.install.install(gpu.install.Download("13.0", index.url)))
        while gpu.errands.advance() and not gpu.errands.current.progress.share:
            time.sleep(0.02)
    progress = gpu.errands.current.progress
    assert progress.stage.startswith("Downloading") and 0 < progress.share < 0.01
    return started[0].process


def test_the_worker_loads_what_was_installed_until_it_is_removed(add_on, gpu, index, monkeypatch):
    files = {"torch/__init__.py": MARKED_TORCH, "torch/include/a.h": ""}
    index.add("torch", f"{TORCH}+cu130", files, ["sympy", "nvidia-cublas", "nvidia-x; os_name == 'none'"])
    index.add("nvidia-cublas", "13.1", {"nvidia/cu13/lib/libcublas.so": ""}, ["numpy"])
    index.add("numpy", "99", {"numpy/__init__.py": "raise ImportError"})
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{index.url}/other")
    install(index)
    build = gpu.drawing.installed_build()
    assert stored(gpu) == [build.name] and TORCH in build.name
    assert {path.name for path in build.iterdir() if not path.suffix} == {"nvidia", "torch"}
    assert not (build / "torch" / "include").exists()
    assert not [path for path in index.requests if "other" in path or "sympy" in path]

    run("add_sample_scan")
    worker = add_on.engine.process.current
    assert (build / "torch" / f"loaded-by-{worker.process.pid}").exists()
    with pytest.raises(RuntimeError, match="Remove it first"):
        install(index)

    run("remove_gpu_support")
    assert not stored(gpu) and not worker.is_alive()
    assert add_on.engine.interpreter.interpreter_for("") == add_on.engine.interpreter.bundled_interpreter()


@pytest.mark.parametrize(
    ("fault", "cuda", "cause"),
    [
        ("cut", "13.0", "cut off"),
        ("alter", "13.0", "damaged"),
        (None, "12.6", f"whl/cu126 has no PyTorch {TORCH}"),
        (None, "13.0", "PyTorch does not load.*libcudnn is lost"),
    ],
    ids=["cut off", "bad hash", "no such wheel", "does not load"],
)
def test_a_failed_install_names_its_cause_and_leaves_nothing(gpu, index, fault, cuda, cause):
    index.fault = fault
    with pytest.raises(RuntimeError, match=f"was not installed.*{cause}"):
        install(index, cuda=cuda)
    assert not stored(gpu)


def test_an_index_that_is_down_is_not_said_to_lack_the_wheel(gpu, index):
    index.close()
    with pytest.raises(RuntimeError, match="cannot be reached"):
        install(index)


def test_cancelling_ends_the_download_and_leaves_nothing(gpu, index):
    pip = start_and_stall(gpu, index)
    assert stored(gpu) and not gpu.drawing.installed_build()
    run("cancel_gpu_support")
    assert pip.returncode is not None and not stored(gpu) and not gpu.errands.problem


def test_the_download_ends_when_blenders_end_of_the_pipe_closes(gpu, index):
    pip = start_and_stall(gpu, index)
    pip.stdin.close()
    assert pip.wait(10) is not None
    assert not gpu.drawing.installed_build()


def test_going_offline_stops_a_download_and_refuses_the_next(gpu, index):
    pip = start_and_stall(gpu, index)
    bpy.context.preferences.system.use_online_access = False
    gpu.errands.advance()
    assert pip.returncode is not None and not stored(gpu)
    index.requests.clear()
    with pytest.raises(RuntimeError, match="Allow Online Access"):
        install(index)
    assert not index.requests


def test_too_little_disk_is_refused_before_the_download(gpu, index, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**9))
    with pytest.raises(RuntimeError, match="GB must be free"):
        install(index)
    assert not index.requests and not stored(gpu)


@pytest.mark.parametrize("upgrade", ["python", "torch"])
def test_a_build_for_other_versions_is_not_loaded(add_on, gpu, monkeypatch, upgrade):
    (build := add_on.engine.cuda_store.build_folder()).mkdir(parents=True)
    assert add_on.engine.interpreter.interpreter_for("").libraries[0] == build
    if upgrade == "python":
        monkeypatch.setattr(
            add_on.engine.cuda_store, "sys", SimpleNamespace(version_info=SimpleNamespace(major=3, minor=99))
        )
    else:
        monkeypatch.setattr(add_on.engine.cuda_store, "bundled_torch", lambda: "99.0")
    assert build not in add_on.engine.interpreter.interpreter_for("").libraries


def test_the_preferences_ask_the_engine_once_and_without_waiting(add_on, gpu):
    interpreter = add_on.engine.interpreter.interpreter_for("")
    gpu.doctor.check_once(interpreter)
    assert gpu.errands.advance() and gpu.doctor.answer is None
    while gpu.errands.advance():
        time.sleep(0.02)
    assert gpu.doctor.answer["facts"]["PyTorch"].startswith(TORCH)
    gpu.doctor.check_once(interpreter)
    assert gpu.errands.current is None
