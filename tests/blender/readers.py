"""Exported files as programs other than Blender read them: ufbx, and Khronos's glTF validator."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

VALIDATOR = Path(__file__).parents[1] / "gltf_validator"


@cache
def installed_validator():
    if not (VALIDATOR / "node_modules").is_dir():
        npm = shutil.which("npm")
        assert npm, "Khronos's validator needs Node.js and npm."
        subprocess.run([npm, "ci", "--no-audit", "--no-fund"], cwd=VALIDATOR, check=True)
    return VALIDATOR / "validate.js"


def valid_gltf(path):
    """The file's JSON, once the validator has found no error in it."""
    issues = json.loads(subprocess.check_output(["node", installed_validator(), path]))["issues"]
    assert [issue for issue in issues["messages"] if issue["severity"] == 0] == []
    content = path.read_bytes()
    if path.suffix == ".glb":
        content = content[20 : 20 + int.from_bytes(content[12:16], "little")]
    return json.loads(content)


def read_fbx(path, *seconds):
    """What `fbx_facts` finds. In another process, because ufbx's objects can crash Python when freed."""
    script = Path(__file__).with_name("fbx_facts.py")
    return SimpleNamespace(
        **json.loads(subprocess.check_output([sys.executable, script, path, *map(str, seconds)]))
    )
