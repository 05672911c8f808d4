"""The animator's tools leave the user's own work on a rig as it is."""

import bpy
import numpy as np
import pytest

from .animated import degrees_between, exported_pose, make_rig, rigged_scan, save_clip
from .scenes import MM, add_scan, clear_pose, farthest, run, select, world_points


def test_a_slider_keeps_what_was_sculpted_on_its_key_even_when_renamed(add_on):
    rig = make_rig(add_on, skin=True)
    scan = rigged_scan(rig)
    clear_pose(rig)
    expected = world_points(scan)
    rig.odin_shape[0] += 1
    scan.data.shape_keys.key_blocks["Shape"].points[7].co.z += 0.05
    expected[7, 2] += 0.05
    rig.odin_shape[1] += 1
    scan.data.shape_keys.key_blocks["Shape"].name = "Heavier"
    run("reset_shape")
    assert farthest(world_points(scan), expected) < 0.1 * MM


def test_add_controls_takes_no_bone_or_shape_of_the_users(add_on):
    rig = make_rig(add_on)
    own = rig.pose.bones["head"].custom_shape = bpy.data.objects.new("Crown", None)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("left_arm_ik").tail = (0, 0, 1)
    bpy.ops.object.mode_set(mode="OBJECT")
    with pytest.raises(RuntimeError, match='bone named "left_arm_ik" already'):
        run("add_controls")
    rig.data.bones["left_arm_ik"].name = "Mine"
    run("add_controls")
    assert rig.pose.bones["head"].custom_shape == own and rig.data.bones["Mine"].tail_local[:] == (0, 0, 1)


def test_a_renamed_control_is_never_duplicated(engine):
    engine.fits = [{}, {"seed": 3}]
    add_scan(engine.truth())
    rig = run("register_scan")
    run("add_controls")
    rig.data.bones["left_leg_ik"].name = "Foot.L"
    names = set(rig.data.bones.keys())
    run("choose_hypothesis", index=1)
    for operator in ("add_controls", "reset_shape", "switch_limb"):
        with pytest.raises(RuntimeError, match='"left_leg_ik" was renamed'):
            run(operator)
    assert set(rig.data.bones.keys()) == names


def test_the_released_rig_takes_the_new_tools(shared):
    bpy.ops.wm.open_mainfile(filepath=str(shared / "released/0.2.0/rigged.blend"))
    rig = next(each for each in bpy.data.objects if each.type == "ARMATURE")
    select(rig)
    bpy.context.scene.frame_set(20)
    stored = world_points(rigged_scan(rig))
    run("switch_limb", mode="IK")
    run("add_controls")
    run("bake_action", mode="IK")
    assert farthest(world_points(rigged_scan(rig)), stored) < 0.2 * MM and "left_leg_roll" in rig.pose.bones
    run("lock_contacts")
    assert np.linalg.norm(world_points(rigged_scan(rig)) - stored, axis=1).mean() < 0.1


def test_every_tool_gives_the_same_on_a_rig_whose_joints_were_renamed(add_on, tmp_path):
    save_clip(tmp_path / "clip.npz", frames=3, bend=0.2)
    results = []
    for prefix in ("", "DEF-"):
        rig = make_rig(add_on, options={"unit": "M"})
        for bone in rig.data.bones:
            bone.name = prefix + bone.name
        names = set(rig.data.bones.keys())
        run("import_motion", filepath=str(tmp_path / "clip.npz"))
        run("add_controls")
        rig.odin_shape[0] += 1
        for operator in ("measure", "bake_action", "lock_contacts", "naturalise"):
            run(operator)
        run("set_pose", pose="MIRROR")
        run("pose_hands", preset="FIST")
        run("switch_limb", mode="FK")
        results.append(exported_pose(tmp_path / "pose.npz"))
        assert {bone.name for bone in rig.data.bones if bone.get("odin_joint")} == names
    assert degrees_between(*results) < 0.01
