"""Locks and what is done to wheels, with real uv and pip on a folder of made-up wheels."""

import io
import os
import tomllib
from hashlib import sha256
from zipfile import ZipFile

import pytest
from made_up_wheels import make_wheel

from build_support import ROOT, BuildError, wheels
from build_support.long_paths import LONGEST_PATH, shorten_paths
from build_support.package import chosen_targets, mark_version, stage_engine
from build_support.targets import TARGETS
from build_support.wheels import fetch_locked, heading_for, lock_of, write_lock

BY_NAME = {target.name: target for target in TARGETS}
WINDOWS = BY_NAME["windows-x64-blender-5.2"]


def locked(target):
    return dict(line.split()[0].split("===") for line in lock_of(target).read_text().splitlines()[1:])


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Puts a wheel in the only index that uv and pip see, for an engine that needs torch alone."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "index").mkdir()
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_NO_CACHE", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "index").as_uri())
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index").as_uri())
    monkeypatch.setattr(wheels, "WHEELS", tmp_path)
    monkeypatch.setattr(wheels, "PYTORCH_CPU_INDEX", (tmp_path / "pytorch").as_uri())
    monkeypatch.setattr(wheels, "engine_requirements", lambda: ["torch"])
    (tmp_path / "pins.txt").write_text("torch==1.0\n")

    def offer(name, *details, index="index", **contents):
        folder = make_wheel(tmp_path / index / name, name, *details, **contents).parent
        links = (
            f'<a href="{wheel.as_uri()}#sha256={sha256(wheel.read_bytes()).hexdigest()}">{wheel.name}</a>'
            for wheel in folder.glob("*.whl")
        )
        (folder / "index.html").write_text("<!DOCTYPE html>" + "".join(links))

    for version in WINDOWS.blender.numpys:
        offer("numpy", version)
    return offer


@pytest.mark.parametrize("name", [name for name, target in BY_NAME.items() if lock_of(target).exists()])
def test_each_committed_lock_follows_from_the_present_pins_and_requirements(name):
    heading = lock_of(BY_NAME[name]).read_text().splitlines()[0]
    assert heading == heading_for(BY_NAME[name]), "run `python build.py lock`"


def test_the_extension_and_the_engine_have_one_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"] == project["version"]


def test_a_lock_follows_the_targets_markers_and_extras(offer):
    needs = [
        "kit[blas]; sys_platform == 'win32' and python_version == '3.13'",
        "absent; platform_system == 'Linux' or python_version == '3.11'",
        "numpy>=2",
    ]
    offer("torch", requires=needs)
    offer("torch", "1.0+cpu")
    offer("kit", requires=["blas<2; extra == 'blas'", "absent; extra == 'other'"])
    offer("blas", "1.5", requires=["torch"])
    offer("blas", "2.0")
    write_lock(WINDOWS)
    assert locked(WINDOWS) == {"blas": "1.5", "kit": "1.0", "torch": "1.0"}


def test_a_pin_that_does_not_suit_blenders_numpy_is_refused(offer):
    offer("torch", requires=["numpy<2.5"])
    with pytest.raises(BuildError, match=r"(?s)numpy<2\.5.*2\.6\.0"):
        write_lock(WINDOWS)


def test_a_wheel_that_differs_between_blenders_numpys_must_be_pinned(offer):
    offer("torch", requires=["scipy"])
    offer("scipy", "1.0", requires=["numpy"])
    offer("scipy", "2.0", requires=["numpy>=2.5"])
    with pytest.raises(BuildError, match=r"Pin a release .* scipy===1\.0, scipy===2\.0"):
        write_lock(WINDOWS)


def test_a_build_refuses_a_changed_wheel_and_a_stale_lock(offer, tmp_path, monkeypatch):
    offer("torch", requires=["sympy"])
    offer("sympy")
    write_lock(WINDOWS)
    offer("torch")
    with pytest.raises(BuildError, match="DO NOT MATCH THE HASHES"):
        fetch_locked(WINDOWS, tmp_path / "first")
    monkeypatch.setattr(wheels, "engine_requirements", lambda: ["torch", "scipy"])
    with pytest.raises(BuildError, match="out of date"):
        fetch_locked(WINDOWS, tmp_path / "second")


def test_the_cpu_build_comes_from_pytorchs_index_where_pips_own_lacks_it(offer, tmp_path):
    offer("torch")
    offer("torch", "1.0+cpu", index="pytorch")
    target = BY_NAME["linux-x64-blender-5.2"]
    with pytest.raises(BuildError, match=f"lock --target {target.name}"):
        chosen_targets(["linux-x64"], ["5.2"])
    write_lock(target)
    assert [each.name for each in fetch_locked(target, tmp_path / "fetched")] == [
        "torch-1.0+cpu-py3-none-any.whl"
    ]


def test_deep_licences_are_kept_within_windows_limit_on_paths(tmp_path):
    deep = "third_party/" * 12 + "LICENSE"
    files = {
        "torch/__init__.py": "code",
        f"torch-1.0.dist-info/licenses/{deep}": "terms",
        f"include/{deep}.h": "",
    }
    wheel = make_wheel(tmp_path, "torch", files=files)
    shorten_paths(wheel)
    with ZipFile(wheel) as short:
        assert max(map(len, short.namelist())) <= LONGEST_PATH
        assert short.read("torch/__init__.py") == b"code"
        others = ZipFile(io.BytesIO(short.read("torch-1.0.dist-info/licenses/others.zip")))
        assert others.read(deep) == b"terms"
        rows = short.read("torch-1.0.dist-info/RECORD").decode().splitlines()
        assert {row.split(",")[0] for row in rows} == set(short.namelist())
    with pytest.raises(BuildError, match="too long a path for Windows"):
        shorten_paths(make_wheel(tmp_path, "other", files={f"other/{deep}": ""}))


def test_the_bundled_engine_has_a_new_version_exactly_when_it_has_changed(tmp_path):
    versions = []
    for name, weights in (("first", b"old"), ("same", b"old"), ("retrained", b"new")):
        stage_engine(tmp_path / name)
        (tmp_path / name / "engine/odin_engine/assets/registration.safetensors").write_bytes(weights)
        mark_version(tmp_path / name)
        versions.append(tomllib.loads((tmp_path / name / "pyproject.toml").read_text())["project"]["version"])
    assert versions[0] == versions[1] != versions[2]
