"""What the engine's process and the second Blender are started with, and how they are watched."""

import ast
import os
import signal
import subprocess
import sys
from contextlib import closing
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from types import SimpleNamespace

import pytest

from build_support import ROOT


@pytest.mark.skipif(os.name != "posix", reason="stops a process by a signal")
def test_a_hung_second_blender_is_given_up_on_and_killed(add_on, tmp_path, monkeypatch):
    client, started = add_on.background.client, []
    start = client.start
    monkeypatch.setattr(client, "start", lambda folder: started.append(start(folder)) or started[0])
    monkeypatch.setattr(
        add_on.engine.events, "engine_settings", lambda: SimpleNamespace(patience_minutes=0.002)
    )
    with closing(client.in_background(add_on.work.at_once, tmp_path)) as work:
        next(work)
        started[0].process.send_signal(signal.SIGSTOP)
        with pytest.raises(add_on.errors.UserError, match=r"second Blender was stopped .* no progress"):
            add_on.work.complete(work)
    assert started[0].process.returncode == -signal.SIGKILL


def test_a_windows_with_no_cpp_runtime_lends_the_engine_blenders(add_on, tmp_path, monkeypatch):
    module, runtime, system = add_on.engine.interpreter, tmp_path / "blender.crt", tmp_path / "System32"
    for folder in (runtime, system):
        folder.mkdir()
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    monkeypatch.setattr(
        module, "bpy", SimpleNamespace(app=SimpleNamespace(binary_path=tmp_path / "blender.exe"))
    )
    environment = module.bundled_interpreter().environment()
    assert environment["PATH"].split(os.pathsep)[0] == str(runtime)
    program = "import os; os.add_dll_directory = print; import odin_engine"
    assert subprocess.check_output(
        [sys.executable, "-c", program], env=environment, text=True
    ).strip() == str(runtime)

    for name in module.CPP_RUNTIME:
        (system / name).touch()
    assert str(runtime) not in str(module.bundled_interpreter().environment())


def test_the_packages_that_run_processes_are_in_no_import_cycle():
    imports = {}
    for path in (ROOT / "blender_odin").rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                names = [node.module] if node.module else [alias.name for alias in node.names]
                targets = (resolve_name("." * node.level + name, ".".join(parts[:-1])) for name in names)
                imports.setdefault(parts[1], set()).update(
                    {name.split(".")[1] for name in targets} - {parts[1]}
                )
    reached = {"engine", "gpu", "background"}
    while more := set().union(*(imports.get(name, ()) for name in reached)) - reached:
        reached |= more
    order = list(TopologicalSorter({name: imports.get(name, ()) for name in reached}).static_order())
    assert order.index("engine") < min(order.index("gpu"), order.index("background"))
