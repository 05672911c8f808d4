"""What earlier versions stored: 0.2.0 in `shared`, and 0.3.0 by running it from the repository's history."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import bpy
import numpy as np
import pytest
from scipy.spatial import cKDTree

from build_support.scratch_blender import empty_scene, import_scan

from .scenes import MM, body_of, farthest, run, select, world_points


@pytest.fixture
def released(shared):
    return shared / "released" / "0.2.0"


def test_its_result_loads(released):
    result = np.load(released / "result.npz")
    rig = run("load_result", filepath=str(released / "result.npz"))
    turns = result["joint_frames"][:, :3, :3][result["scan_joints"]]
    arms = result["scan_rest"][:, None] - result["rest_joints"][result["scan_joints"]]
    carried = np.einsum("nkab,nkb->nka", turns, arms) + result["joints"][result["scan_joints"]]
    scan = np.einsum("nk,nka->na", result["scan_weights"], carried)
    assert farthest(world_points(body_of(rig)), result["vertices"]) < 0.2 * MM
    assert farthest(world_points(bpy.data.objects["result Rigged"]), scan) < 0.2 * MM


def test_its_blend_plays_as_stored_and_is_refined_and_exported_with_its_edits_kept(released, tmp_path):
    bpy.ops.wm.open_mainfile(filepath=str(released / "rigged.blend"))
    rig, rigged, scan = (bpy.data.objects[name] for name in ("Scan Rig", "Scan Rigged", "Scan"))
    bpy.context.scene.frame_set(20)
    stored = np.load(released / "rigged_at_frame_20.npz")["vertices"]
    assert farthest(world_points(rigged), stored) < 0.2 * MM

    rigged.vertex_groups.new(name="Mine").add([100], 0.5, "REPLACE")
    rigged.data.vertices[100].co.z += 0.01
    sculpted, action = rigged.data.vertices[100].co.copy(), rig.animation_data.action
    select(rig)
    run("refine", quality="FAST")
    assert (rig.data["odin"]["format"], rig.data["odin"]["unit"]) == (2, "m")
    assert rig.data["odin"]["confidence"]["values"][0] > 0.8
    assert rig.animation_data.action == action
    assert "Mine" in rigged.vertex_groups
    assert bpy.data.objects["Scan Rigged Edited"].data.vertices[100].co == sculpted
    bpy.context.scene.frame_set(21)
    bpy.context.scene.frame_set(20)
    assert np.median(cKDTree(world_points(rigged)).query(stored)[0]) < 20 * MM
    rig.animation_data.action = None
    run("set_pose", pose="SCANNED")
    assert np.quantile(cKDTree(world_points(rigged)).query(world_points(scan))[0], 0.8) < 0.1 * MM

    run("export_character", filepath=str(tmp_path / "character.glb"), animation=False)
    empty_scene()
    import_scan(tmp_path / "character.glb")
    (armature,) = (each for each in bpy.data.objects if each.type == "ARMATURE")
    assert [child.name for child in armature.children] == ["Scan Rigged"]


@pytest.fixture(scope="module")
def stored_by_0_3_0(tmp_path_factory):
    here, checkout = Path(__file__).parent, tmp_path_factory.mktemp("0.3.0")
    archive = subprocess.run(
        ["git", "archive", "-0", "--format=zip", "7c8ef14"], cwd=here.parents[1], capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(checkout)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "engine")])}
    command = [sys.executable, "-P", here / "store_release.py", checkout]
    subprocess.run(command, cwd=checkout, env=environment, check=True)
    return checkout


def test_a_result_of_0_3_0_loads_with_its_character_and_scenery(stored_by_0_3_0):
    result = np.load(stored_by_0_3_0 / "result.npz")
    rig = run("load_result", filepath=str(stored_by_0_3_0 / "result.npz"))
    joints, rest = result["character_joints"], result["character_rest"] + result["character_correction"]
    arms = rest[:, None] - result["rest_joints"][joints]
    carried = (
        np.einsum("nkab,nkb->nka", result["joint_frames"][joints, :3, :3], arms) + result["joints"][joints]
    )
    character = np.einsum("nk,nka->na", result["character_weights"], carried)
    assert farthest(world_points(body_of(rig)), result["vertices"]) < 0.2 * MM
    for name, points in (("result Rigged", character), ("result Scenery", result["scenery_vertices"])):
        assert cKDTree(world_points(bpy.data.objects[name])).query(points)[0].max() < 0.2 * MM


def test_a_blend_of_0_3_0_plays_as_stored_and_is_bound_again_with_all_that_was_done_to_it(stored_by_0_3_0):
    bpy.ops.wm.open_mainfile(filepath=str(stored_by_0_3_0 / "rigged.blend"))
    rig, rigged = (bpy.data.objects[name] for name in ("Scan Rig", "Scan Rigged"))
    stored, names = np.load(stored_by_0_3_0 / "rigged.npy"), set(bpy.data.objects.keys())
    assert farthest(world_points(rigged), stored) < 0.2 * MM

    select(rig)
    run("rebind")
    assert set(bpy.data.objects.keys()) == names
    assert "Mine" in rigged.vertex_groups and "Smile" in rigged.data.shape_keys.key_blocks
    assert (rig.odin_shape[1], rig["ik_left_leg"], rig.animation_data.action.name) == (1, 1, "walk")
    assert np.median(cKDTree(world_points(rigged)).query(stored)[0]) < 10 * MM
