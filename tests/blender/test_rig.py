import subprocess
import sys

import bpy
import numpy as np
import pytest

from odin_engine.body.skeleton import SMPL_NAMES

from .scenes import (
    MM,
    add_scan,
    body_of,
    clear_pose,
    evaluated,
    farthest,
    run,
    select,
    turn,
    values,
    world_points,
)


@pytest.fixture
def rig(engine):
    add_scan(engine.truth())
    return run("register_scan")


@pytest.mark.parametrize(
    "fit",
    [
        {},
        {"seed": 1, "scale": 1000.0, "bend": 0.8},
        {"seed": 2, "place": (512_345.678, 4_321_987.654, 210.0)},
    ],
    ids=["metres", "millimetres", "survey"],
)
def test_the_body_evaluates_to_the_engines_vertices(engine, fit):
    engine.fits = [fit]
    truth = engine.truth()
    add_scan(truth)
    assert farthest(world_points(body_of(run("register_scan"))), truth.vertices) < 0.2 * MM * truth.scale


def test_betas_beyond_the_sliders_range_still_shape_the_body(engine, add_on, monkeypatch):
    monkeypatch.setattr(add_on.rig.body, "BETA_LIMIT", 0.1)
    add_scan(engine.truth())
    assert farthest(world_points(body_of(run("register_scan"))), engine.truth().vertices) < 0.2 * MM


def test_the_bones_are_smpls_and_sit_on_the_joints(engine, rig):
    assert set(rig.pose.bones.keys()) == {"root", *SMPL_NAMES}
    heads = [rig.matrix_world @ evaluated(rig).pose.bones[name].head for name in SMPL_NAMES]
    assert farthest(np.array(heads), engine.truth().joints) < 0.1 * MM
    assert rig.data.bones["left_elbow"].tail_local == rig.data.bones["left_wrist"].head_local
    assert tuple(rig.scale) == (1, 1, 1)


def test_the_rest_pose_is_an_upright_t_on_the_ground(rig):
    clear_pose(rig)
    points = world_points(body_of(rig)) - rig.location
    width, depth, height = np.ptp(points, axis=0)
    assert points[:, 2].min() == pytest.approx(0, abs=MM)
    assert width > 0.8 * height > 2 * depth
    bones = rig.data.bones
    assert bones["left_wrist"].head_local.x > 0
    assert bones["left_foot"].head_local.y < bones["left_ankle"].head_local.y


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("bone", "towards_y"), [("elbow", -1), ("knee", 1)])
def test_a_positive_turn_about_x_is_the_natural_bend(rig, side, bone, towards_y):
    clear_pose(rig)
    turn(rig, f"{side}_{bone}", "X", 90)
    assert evaluated(rig).pose.bones[f"{side}_{bone}"].y_axis.y * towards_y > 0.95


def test_blenders_own_mirroring_works(rig):
    clear_pose(rig)
    turn(rig, "left_shoulder", "Z", 40)
    turn(rig, "left_elbow", "X", 70)
    wrist = evaluated(rig).pose.bones["left_wrist"].head.copy()
    bpy.ops.object.mode_set(mode="POSE")
    bpy.ops.pose.select_all(action="SELECT")
    bpy.ops.pose.copy()
    bpy.ops.pose.paste(flipped=True)
    assert evaluated(rig).pose.bones["right_wrist"].head[:] == pytest.approx((-wrist.x, *wrist.yz), abs=MM)


def test_the_body_has_uvs_smooth_shading_and_a_key_for_each_beta(engine, rig):
    mesh, betas = body_of(rig).data, engine.truth().betas
    keys = mesh.shape_keys.key_blocks
    assert keys.keys() == ["Basis", *(f"Shape{index:03}" for index in range(len(betas))), "Detail"]
    assert values(keys, "value")[1:-1] == pytest.approx(betas, abs=1e-5)
    assert all(polygon.use_smooth for polygon in mesh.polygons)
    assert values(mesh.uv_layers[0].uv, "vector") == pytest.approx(
        values(bpy.data.objects["Scan"].data.uv_layers[0].uv, "vector")
    )
    assert not mesh.validate()


def test_the_distance_map_runs_from_blue_to_red(rig):
    colours = values(body_of(rig).data.color_attributes["Distance"].data, "color")[:, :3]
    assert (colours[0].argmax(), colours[-1].argmax()) == (2, 0)


def test_a_saved_rig_works_without_the_extension(engine, tmp_path):
    add_scan(engine.truth())
    run("rig_scan")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "rig ü.blend"), copy=True)
    script = """if True:
        import bpy, numpy, sys
        bpy.ops.wm.open_mainfile(filepath=sys.argv[1] + "/rig ü.blend", use_scripts=False)
        scan = bpy.data.objects["Scan Rigged"].evaluated_get(bpy.context.evaluated_depsgraph_get())
        numpy.save(sys.argv[1] + "/points", [scan.matrix_world @ vertex.co for vertex in scan.data.vertices])
    """
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=120)
    assert farthest(np.load(tmp_path / "points.npy"), engine.truth().vertices) < 0.1 * MM


def test_choosing_a_hypothesis_reposes_the_same_rig_after_reopening(engine, tmp_path):
    engine.fits = [{}, {"seed": 3, "scale": 1.1, "confidence": 0.4}]
    add_scan(engine.truth())
    run("register_scan")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "rig.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "rig.blend"))
    rig = bpy.data.objects["Scan Rig"]
    for index in (1, 0):
        assert run("choose_hypothesis", index=index) == rig
        assert farthest(world_points(body_of(rig)), engine.truth(index).vertices) < 0.2 * MM
    assert bpy.data.meshes.keys() == ["Scan", "Scan Body"]
    with pytest.raises(RuntimeError, match="from 0 to 1"):
        run("choose_hypothesis", index=2)


def test_refine_starts_from_the_pose_that_the_user_made(engine, rig):
    engine.fits = [{"seed": 4}]
    rig.location.x += 1
    turn(rig, "left_elbow", "X", 90)
    wrist = evaluated(rig).matrix_world @ evaluated(rig).pose.bones["left_wrist"].head
    bpy.ops.object.mode_set(mode="POSE")
    assert run("refine") == rig
    assert engine.requests[-1].arrays["joint_frames"][20, :3, 3] == pytest.approx(wrist[:], abs=0.1 * MM)
    assert farthest(world_points(body_of(rig)), engine.truth().vertices) < 0.2 * MM
    assert bpy.context.mode == "POSE"


def test_an_untouched_rig_gives_back_the_engines_joint_frames(engine, rig):
    run("refine")
    assert engine.requests[-1].arrays["joint_frames"] == pytest.approx(engine.truth().joint_frames, abs=1e-4)


def test_refine_finds_a_hidden_or_renamed_scan_and_asks_for_a_removed_one(engine, rig):
    scan = bpy.data.objects["Scan"]
    run("toggle_layer", layer="SOURCE")
    assert not scan.visible_get()
    run("refine")
    assert farthest(engine.requests[-1].arrays["points"], engine.truth().vertices) < 0.01 * MM
    scan.name = "Other"
    run("refine")
    bpy.data.objects.remove(scan)
    scan = add_scan(engine.truth())
    select(rig)
    with pytest.raises(RuntimeError, match="Select it together with the rig"):
        run("refine")
    select(rig, scan)
    assert run("refine") == rig


def test_a_rig_from_another_version_is_refused(rig):
    rig.data["odin"]["format"] = 99
    with pytest.raises(RuntimeError, match="another version"):
        run("refine")
