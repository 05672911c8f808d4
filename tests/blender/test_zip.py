import json
import os
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import distribution, version

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from build_support import ROOT
from build_support.package import THIS_PLATFORM, build_zip
from build_support.wheels import PIP_PLATFORMS

BLENDERS_OWN = ("bpy", "numpy", "requests", "urllib3", "idna", "certifi", "charset-normalizer")
INSTALL_AND_REGISTER = """
import atexit, json, os, sys
import bpy
from mathutils.kdtree import KDTree

atexit.register(lambda: os._exit(1))  # Or the bpy module would hang after an error.
package, scan, report = sys.argv[1:]
bpy.ops.wm.read_homefile(use_empty=True)
bpy.ops.extensions.package_install_files(filepath=package, repo="user_default", enable_on_install=True)
bpy.ops.import_scene.gltf(filepath=scan) if scan else bpy.ops.odin.add_sample_scan()
meshes = [each for each in bpy.context.selected_objects if each.type == "MESH"]
bpy.ops.odin.register_scan()

def points(target):
    shown = target.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return [shown.matrix_world @ vertex.co for vertex in shown.data.vertices]

rig = bpy.context.object
body = points(rig.children[0])
tree = KDTree(len(body))
for index, point in enumerate(body):
    tree.insert(point, index)
tree.balance()
gaps = sorted(tree.find(point)[2] for mesh in meshes for point in points(mesh))
with open(report, "w") as file:
    json.dump([gaps[len(gaps) // 2] / max(rig.children[0].dimensions), "torch" in sys.modules], file)
os._exit(0)
"""


def bare_blender(folder):
    """A Python with only what Blender ships, so that the zip must bring the rest."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for package in map(distribution, BLENDERS_OWN):
        for top in {file.parts[0] for file in package.files} - {".."}:
            (site / top).symlink_to(package.locate_file(top))
    return folder / "bin" / "python"


@pytest.mark.skipif(
    sys.platform != "linux" or not version("torch").endswith("+cpu"),
    reason="needs Linux, and an index that offers PyTorch's CPU build",
)
def test_the_zip_installs_into_a_bare_blender_and_registers_a_real_scan(tmp_path):
    nathan = ROOT.parent / "shared" / "scans" / "nathan" / "scene.gltf"
    package = build_zip(THIS_PLATFORM, tmp_path)
    (tmp_path / "usér").mkdir()
    environment = {**os.environ, "BLENDER_USER_RESOURCES": str(tmp_path / "usér")}
    arguments = [package, nathan if nathan.exists() else "", tmp_path / "report.json"]
    command = [bare_blender(tmp_path / "blender"), "-c", INSTALL_AND_REGISTER, *arguments]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True, timeout=400)
    gap_in_heights, torch_is_in_blender = json.loads((tmp_path / "report.json").read_text())
    assert gap_in_heights < 0.015
    assert not torch_is_in_blender


@pytest.mark.parametrize("platform", PIP_PLATFORMS)
def test_each_lock_meets_the_engines_requirements(platform):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "wheels" / f"{platform}.txt").read_text().splitlines()[1:]
    locked = dict(line.split()[0].split("==") for line in lines)
    for needed in map(Requirement, project["dependencies"]):
        assert needed.name in BLENDERS_OWN or locked[canonicalize_name(needed.name)] in needed.specifier
    assert tomllib.loads((ROOT / "blender_manifest.toml").read_text())["version"] == project["version"]
